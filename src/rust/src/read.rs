//! Borrowing R's vectors and lists as the core's types.

use std::ffi::{c_char, c_void, CStr};
use std::marker::PhantomData;
use std::ops::Range;

use calibins_core::{
    Bounds, Closed, Column, Count, Cutting, Operation, Record, Request, Rule, Smoother, Solver,
    Ties,
};
use extendr_api::prelude::*;
use extendr_api::SEXP;

use crate::write::catch_error;

#[allow(improper_ctypes)] // SEXP is only ever a pointer.
extern "C" {
    fn DATAPTR_RO(x: SEXP) -> *const u8;
    fn DATAPTR_OR_NULL(x: SEXP) -> *const u8;
    fn Rf_getAttrib(x: SEXP, name: SEXP) -> SEXP;
    fn Rf_xlength(x: SEXP) -> isize;
    fn STRING_ELT(x: SEXP, i: isize) -> SEXP;
    fn VECTOR_ELT(x: SEXP, i: isize) -> SEXP;
    fn R_CHAR(x: SEXP) -> *const c_char;
    static R_NamesSymbol: SEXP;
}

/// Where the elements of a vector start. A compact one, such as `1:n`, is first written out in full.
///
/// # Safety
/// This must be R's thread.
unsafe fn start_of(vector: SEXP) -> *const u8 {
    unsafe extern "C" fn expand(request: *mut c_void) -> SEXP {
        let (vector, start) = &mut *request.cast::<(SEXP, *const u8)>();
        *start = DATAPTR_RO(*vector);
        Robj::default().get()
    }
    let mut request = (vector, DATAPTR_OR_NULL(vector));
    // Expanding may fail, and R's jump must not cross Rust's frames. A panic unwinds them.
    if request.1.is_null() && catch_error(expand, (&raw mut request).cast()).is_err() {
        panic!("R could not bring a compact vector into memory.");
    }
    request.1
}

/// An argument of the current call or a part of one, which R keeps alive for `'a`. So it needs none of
/// extendr's protection, which would take a tenth of a small call.
#[derive(Clone)]
pub struct Value<'a>(SEXP, PhantomData<&'a Robj>);

impl<'a> Value<'a> {
    pub fn new(argument: &'a Robj) -> Self {
        // SAFETY: the pointer is kept no longer than the argument.
        Value(unsafe { argument.get() }, PhantomData)
    }

    fn object(&self) -> &Robj {
        // SAFETY: an `Robj` is a transparent `SEXP`, and one that is borrowed is never dropped.
        unsafe { &*(&raw const self.0).cast() }
    }

    pub fn items(&self) -> Vec<Value<'a>> {
        assert!(self.kind() == Rtype::List, "a list");
        // SAFETY: a list keeps its elements alive.
        let item = |i| Value(unsafe { VECTOR_ELT(self.0, i as isize) }, self.1);
        (0..self.object().len()).map(item).collect()
    }

    /// The named element, unless it is absent or `NULL`.
    pub fn optional(&self, name: &str) -> Option<Value<'a>> {
        if self.kind() != Rtype::List {
            return None;
        }
        // SAFETY: a list has a name for each element or has none, and keeps them all alive.
        let element = unsafe {
            let (list, name) = (self.0, name.as_bytes());
            let names = Rf_getAttrib(list, R_NamesSymbol);
            let is_named =
                |&i: &isize| CStr::from_ptr(R_CHAR(STRING_ELT(names, i))).to_bytes() == name;
            VECTOR_ELT(list, (0..Rf_xlength(names)).find(is_named)?)
        };
        Value(element, self.1).present()
    }

    pub fn get(&self, name: &str) -> Value<'a> {
        self.optional(name).unwrap_or_else(|| panic!("`{name}` is missing"))
    }

    pub fn present(self) -> Option<Self> {
        (!self.object().is_null()).then_some(self)
    }

    pub fn kind(&self) -> Rtype {
        self.object().rtype()
    }

    /// Reads through the read-only pointer: asking for a writable one would copy a shared vector.
    fn slice<T>(&self, kinds: &[Rtype]) -> &'a [T] {
        assert!(kinds.contains(&self.kind()), "a vector of the wrong type");
        match self.object().len() {
            0 => &[],
            // SAFETY: each caller names the types whose elements are `T`.
            len => unsafe { std::slice::from_raw_parts(start_of(self.0).cast(), len) },
        }
    }

    pub fn doubles(&self) -> &'a [f64] {
        self.slice(&[Rtype::Doubles])
    }

    pub fn integers(&self) -> &'a [i32] {
        self.slice(&[Rtype::Integers, Rtype::Logicals])
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.slice(&[Rtype::Raw])
    }

    /// R keeps one copy of each string, so equal addresses mean equal text.
    pub fn string_addresses(&self) -> &'a [usize] {
        self.slice(&[Rtype::Strings])
    }

    /// The bytes of each string, in whatever encoding it has.
    pub fn string_bytes(&self) -> impl Iterator<Item = &'a [u8]> {
        // SAFETY: the vector keeps its strings alive, and each ends in a zero.
        let bytes = |&string: &SEXP| unsafe { CStr::from_ptr(R_CHAR(string)).to_bytes() };
        self.slice::<SEXP>(&[Rtype::Strings]).iter().map(bytes)
    }

    pub fn number(&self) -> f64 {
        match self.kind() {
            Rtype::Doubles => self.doubles()[0],
            _ => f64::from(self.integers()[0]),
        }
    }

    pub fn count(&self) -> usize {
        self.number() as usize
    }

    pub fn flag(&self) -> bool {
        self.number() != 0.0
    }

    pub fn text(&self) -> String {
        self.object().as_str().expect("one string").to_owned()
    }

    pub fn texts(&self) -> Vec<String> {
        self.object().as_string_vector().expect("strings")
    }

    /// A vector, `list(matrix, j)` for a column of a matrix, or `list(a, b, operation)`.
    pub fn column(&self) -> Column<'a> {
        let parts = if self.kind() == Rtype::List { self.items() } else { Vec::new() };
        let (values, rows) = match &parts[..] {
            [] => (self, 0..self.object().len()),
            [matrix, j] => {
                let (len, j) = (matrix.object().nrows(), j.count());
                (matrix, len * (j - 1)..len * j)
            }
            parts => {
                let operation = match parts[2].text().as_str() {
                    "plus" => Operation::Plus,
                    "share" => Operation::Share,
                    other => panic!("no operation `{other}`"),
                };
                return parts[0].column().combined(operation, parts[1].column());
            }
        };
        match values.kind() {
            Rtype::Doubles => Column::Doubles(&values.doubles()[rows]),
            _ => Column::Integers(&values.integers()[rows]),
        }
    }

    pub fn columns(&self) -> Vec<Column<'a>> {
        self.items().iter().map(Value::column).collect()
    }

    /// Ranges from 0, given where each ends.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + 'a {
        let ends = self.integers().iter().map(|&end| end as usize);
        ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end))
    }

    pub fn function(&self) -> Function {
        self.object().as_function().expect("a function")
    }

    pub fn bounds(&self) -> Bounds {
        (self.doubles()[0], self.doubles()[1])
    }

    pub fn smoother(&self) -> Smoother {
        let spline = |solver| Smoother::Spline { df: self.get("df").count(), solver };
        match self.get("smoother").text().as_str() {
            "spline" => spline(Solver::Regression),
            "cox" => spline(Solver::Cox),
            "lowess" => Smoother::Lowess,
            "isotonic" => Smoother::Isotonic,
            other => panic!("no smoother `{other}`"),
        }
    }

    pub fn request(&self) -> Request<'a> {
        let record =
            |name: &String| Record::named(name).unwrap_or_else(|| panic!("no statistic `{name}`"));
        Request {
            records: self.get("names").texts().iter().map(record).collect(),
            rule: self.get("rule").rule(),
            smoother: self.smoother(),
            threshold: self.get("threshold").number(),
            in_sample: self.get("in_sample").flag(),
            of_classifier: self.get("of_classifier").flag(),
            details: self.get("details").flag(),
        }
    }

    pub fn rules(&self) -> Vec<Rule<'a>> {
        self.items().iter().map(Value::rule).collect()
    }

    pub fn rule(&self) -> Rule<'a> {
        let is = |name, text| self.get(name).text() == text;
        let count = || self.optional("n").map_or(Count::Auto, |n| Count::Fixed(n.count()));
        let closed = || if is("closed", "left") { Closed::Left } else { Closed::Right };
        let method = match self.get("method").text().as_str() {
            "quantile" => {
                let ties = if is("ties", "split") { Ties::Split } else { Ties::Keep };
                Cutting::Quantile { count: count(), ties }
            }
            "width" => {
                let range = self.optional("range").map(|ends| ends.bounds());
                Cutting::Width { count: count(), range, closed: closed() }
            }
            _ => Cutting::Breaks { breaks: self.get("breaks").doubles(), closed: closed() },
        };
        Rule {
            method,
            min_n: self.get("min_n").number(),
            shifted: self.optional("shifted").is_some(),
            of_levels: is("method", "levels"),
        }
    }
}
