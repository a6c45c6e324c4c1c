//! No two of the crate's top-level modules may depend on each other, even by way of others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

type Needs = BTreeMap<String, BTreeSet<String>>;

/// The code of a module, without its comments and its tests.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    if path.ends_with("tests.rs") {
        return String::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    lines
        .filter(|line| !line.trim_start().starts_with("//"))
        .flat_map(|line| [line, "\n"])
        .collect()
}

/// The first name of each path that starts at the crate's root.
fn roots(code: &str) -> BTreeSet<String> {
    let is_apart = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let heads = code.split("crate::").skip(1).flat_map(|rest| {
        let group = rest.strip_prefix('{').and_then(|group| group.split(';').next());
        let len = if group.is_some() { usize::MAX } else { 1 };
        group.unwrap_or(rest).split(is_apart).take(len)
    });
    heads.map(String::from).collect()
}

/// The modules that are left once all that need none of the rest have been taken away.
fn entangled(mut needs: Needs) -> Vec<String> {
    loop {
        let left: BTreeSet<String> = needs.keys().cloned().collect();
        needs.retain(|own, used| used.iter().any(|other| other != own && left.contains(other)));
        if needs.len() == left.len() {
            return needs.into_keys().collect();
        }
    }
}

#[test]
fn a_circle_is_found() {
    let module = |(name, code): (&str, &str)| (name.to_owned(), roots(code));
    let circle =
        [("a", "use crate::b::X;"), ("b", "use crate::{c, a};"), ("c", "use crate::c::Y;")];
    assert_eq!(entangled(circle.map(module).into()), ["a", "b"]);
}

#[test]
fn the_modules_form_no_circle() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = fs::read_dir(source).unwrap().map(|entry| entry.unwrap().path());
    let needs: Needs = paths
        .map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), roots(&code(&path))))
        .collect();
    assert!(needs["metrics"].contains("ranked"));
    assert_eq!(entangled(needs), [""; 0]);
}
