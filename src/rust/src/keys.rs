//! Labels and keys as codes.

use std::hash::Hash;
use std::ops::Add;

use calibins_core::scan::keys;
use calibins_core::{memory, Result, MISSING_INTEGER};
use extendr_api::prelude::*;

use crate::read::Value;
use crate::threads::run;
use crate::write::{collect, reply, tabulate, vector, Element};

fn number<K: Hash + Eq + Copy + Send + Sync>(
    len: usize,
    key: impl Fn(usize) -> K + Send + Sync,
    threads: i32,
) -> Result<Robj> {
    let (codes, rows) =
        vector(len, threads, |codes| run(threads, len, |runner| keys::number(codes, key, runner)))?;
    let rows = collect(rows.len(), rows.iter().map(|&row| row as i32 + 1))?;
    Ok(list!(codes = codes, rows = rows).into())
}

fn pair(a: i32, b: i32) -> u64 {
    u64::from(a as u32) << 32 | u64::from(b as u32)
}

// A code from 1 for each row, and a row that has each code.
#[extendr]
fn core_distinct(values: Robj, threads: i32) -> Robj {
    let (len, values) = (values.len(), Value::new(&values));
    reply(|| match values.kind() {
        Rtype::Strings => {
            let addresses = values.string_addresses();
            number(len, |row| addresses[row], threads)
        }
        Rtype::Doubles => {
            let doubles = values.doubles();
            number(len, |row| doubles[row].to_bits(), threads)
        }
        _ => {
            let integers = values.integers();
            number(len, |row| integers[row], threads)
        }
    })
}

// The same for the clock's seconds, and the six integers beside them in a POSIXlt.
#[extendr]
fn core_distinct_clocks(seconds: Robj, others: Robj, threads: i32) -> Robj {
    let (seconds, others) = (Value::new(&seconds).doubles(), Value::new(&others).items());
    let others: [_; 6] = std::array::from_fn(|k| others[k].integers());
    let key = |row: usize| {
        let two = |k: usize| pair(others[k][row], others[k + 1][row]);
        (seconds[row].to_bits(), two(0), two(2), two(4))
    };
    reply(|| number(seconds.len(), key, threads))
}

// Which of the codes from 1 to `most` occur. `NULL` if any other does.
#[extendr]
fn core_used_codes(codes: Robj, most: f64, threads: i32) -> Robj {
    let codes = Value::new(&codes).integers();
    reply(|| {
        let used =
            run(threads, codes.len() / 4, |runner| keys::used(codes, most as usize, runner))?;
        used.map_or(Ok(Robj::default()), |used| collect(used.len(), used.into_iter()))
    })
}

// For each row, the `lookup` of its code in `a` plus that in `b`. Doubles are for sums past integers.
#[extendr]
fn core_add_lookups(a: Robj, b: Robj, threads: i32) -> Robj {
    fn add<T: Element + Add<Output = T> + Sync>(
        columns: [(&[i32], &[T]); 2],
        threads: i32,
    ) -> Result<Robj> {
        let [(a, of_a), (b, of_b)] = columns;
        tabulate(a.len(), threads, |row| of_a[a[row] as usize - 1] + of_b[b[row] as usize - 1])
    }
    let parts =
        [&a, &b].map(|x| (Value::new(x).get("codes").integers(), Value::new(x).get("lookup")));
    reply(|| match parts[0].1.kind() {
        Rtype::Doubles => add(parts.map(|(codes, lookup)| (codes, lookup.doubles())), threads),
        _ => add(parts.map(|(codes, lookup)| (codes, lookup.integers())), threads),
    })
}

// `lookup[codes]`.
#[extendr]
fn core_recode(codes: Robj, lookup: Robj, threads: i32) -> Robj {
    let (codes, lookup) = (Value::new(&codes).integers(), Value::new(&lookup).integers());
    let recoded =
        |code: i32| *lookup.get(code.wrapping_sub(1) as usize).unwrap_or(&MISSING_INTEGER);
    reply(|| tabulate(codes.len(), threads, |row| recoded(codes[row])))
}

// Whether the labels are ASCII, without spaces or any of the `others`.
#[extendr]
fn core_are_plain(labels: Robj, others: &str) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !others.as_bytes().contains(byte);
    Value::new(&labels).string_bytes().all(|label| label.iter().all(is_plain))
}

// For each label, the first that is the same apart from case and spaces; 0 for a blank one.
#[extendr]
fn core_lookalikes(labels: Strings) -> Robj {
    reply(|| {
        let labels =
            memory::collect(labels.iter().map(|x| if x.is_na() { "" } else { x.as_ref() }))?;
        let firsts = keys::lookalikes(&labels)?;
        collect(firsts.len(), firsts.iter().map(|first| first.map_or(0, |at| at as i32 + 1)))
    })
}

extendr_module! {
    mod keys;
    fn core_distinct;

    fn core_distinct_clocks;
    fn core_used_codes;
fn core_add_lookups;
fn core_recode;
    fn core_are_plain;
    fn core_lookalikes;
}
