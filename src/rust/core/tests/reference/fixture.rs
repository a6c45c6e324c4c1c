//! Reading the fixtures, and comparing with them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::found::Found;
use crate::scenario::Scenario;

pub struct Fact {
    pub scenario: String,
    pub subject: String,
    pub field: String,
    tolerance: f64,
    values: Vec<f64>,
}

fn read(name: &str) -> String {
    let path = format!("{}/tests/reference/fixtures/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

fn numbers(words: &[&str]) -> Vec<f64> {
    words.iter().map(|word| word.parse().unwrap()).collect()
}

/// A column of the synthetic cases.
pub fn column(name: &str) -> &'static [f64] {
    static COLUMNS: LazyLock<BTreeMap<String, Vec<f64>>> = LazyLock::new(|| {
        let column = |line: &str| {
            let words: Vec<_> = line.split(' ').collect();
            (words[0].to_string(), numbers(&words[1..]))
        };
        read("cases").lines().map(column).collect()
    });
    &COLUMNS[name]
}

pub fn facts(topic: &str) -> Vec<Fact> {
    let fact = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        let [scenario, subject, field] = [0, 1, 2].map(|k| words[k].to_string());
        let (tolerance, values) = (words[3].parse().unwrap(), numbers(&words[4..]));
        Fact { scenario, subject, field, tolerance, values }
    };
    read(topic).lines().map(fact).collect()
}

/// A value near zero is judged on the scale of the others.
pub fn is_close(found: &[f64], expected: &[f64], tolerance: f64) -> bool {
    let finite = expected.iter().filter(|value| value.is_finite());
    let least = finite.fold(1e-6, |least, value| f64::max(least, value.abs() / 100.0));
    let agree = |(a, b): (&f64, &f64)| match b.is_finite() {
        true => (a - b).abs() <= tolerance * b.abs().max(least),
        false => a == b || (a.is_nan() && b.is_nan()),
    };
    found.len() == expected.len() && found.iter().zip(expected).all(agree)
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert!(is_close(found, expected, tolerance), "found {found:?}, expected {expected:?}");
}

/// Holds what `run` finds, in a scenario and of some subjects, to every line of the topic.
pub fn check(topic: &str, run: impl Fn(&Scenario, &[&str]) -> Found) {
    let (facts, mut faults) = (facts(topic), Vec::new());
    assert!(!facts.is_empty());
    for facts in facts.chunk_by(|a, b| a.scenario == b.scenario) {
        let mut subjects: Vec<_> = facts.iter().map(|fact| fact.subject.as_str()).collect();
        subjects.dedup();
        let found = run(&Scenario::named(&facts[0].scenario), &subjects);
        for Fact { scenario, subject, field, tolerance, values } in facts {
            let found = found.get(subject, field);
            if !is_close(found, values, *tolerance) {
                faults.push(format!("{scenario} {subject} {field}: {found:?}, not {values:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
