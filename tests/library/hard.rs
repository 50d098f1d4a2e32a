//! Fits of the kinds that people report as going wrong, and fits whose verdict is hard.

use crate::surveys::listed::{check, load, solve};

fn assert_all_right(folder: &str, list: &str, count: usize, search: bool) {
    let cases = load(folder, list);
    assert_eq!(cases.len(), count);
    let fault = |case: &serde_json::Value| {
        Some(format!("{}: {}", case["name"], check(case, solve(case, search)).err()?))
    };
    let faults: Vec<String> = cases.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn all_come_out_right_by_default() {
    assert_all_right(".", "hard.json", 52, false);
    assert_all_right("verdicts", "cases.json", 11, false);
}

#[test]
fn all_come_out_right_with_a_forced_search() {
    assert_all_right(".", "hard.json", 52, true);
    assert_all_right("verdicts", "cases.json", 11, true);
}
