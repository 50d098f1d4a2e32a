//! `--by`.

use crate::{Folder, assert_near, number};

/// Interleaved rows of y = 2x, 3x and 5x.
const TABLE: &str = "g,x,y\nb,1,2\na,1,3\nb,2,4\n=1+1,1,5\na,2,6\n=1+1,2,10\nb,3,6\n";

#[test]
fn each_group_gets_its_own_fit_in_order_of_appearance() {
    let folder = Folder::with(TABLE);
    let reports = folder.report("y ~ m*x", "--by g");
    let expected = [("b", 2.0, 3), ("a", 3.0, 2), ("=1+1", 5.0, 2)];
    assert_eq!(reports.as_array().unwrap().len(), 3);
    for (report, (group, slope, rows)) in reports.as_array().unwrap().iter().zip(expected) {
        assert_eq!((report["group"].as_str(), report["rows"].as_u64()), (Some(group), Some(rows)));
        assert_near(number(report, "m", "value"), slope, 1e-14);
    }
    let text = folder.fit("y ~ m*x", "--by g").out;
    let rows = Vec::from_iter(text.lines().rev().take(3).map(|row| row.split(' ').next().unwrap()));
    assert_eq!(rows, ["=1+1", "a", "b"]);
    assert!(text.contains("\ng     rows  m") && text.contains("\nb     3     2.0"), "{text}");
}

#[test]
fn a_group_that_fails_does_not_stop_the_others() {
    let run = Folder::with(&format!("{TABLE}lone,1,1\n")).fit("y ~ m*x + c", "--by g --json");
    assert_eq!(run.status, 1);
    assert!(run.err.contains("`lone`") && run.err.contains("too few rows"), "{}", run.err);
    assert_near(number(&run.json()[0], "m", "value"), 2.0, 1e-14);
    assert_eq!(run.json()[3]["converged"], false);
}

#[test]
fn messages_and_output_keep_the_lines_of_the_file() {
    let folder = Folder::with(TABLE);
    let run = folder.fit("y ~ m/(x - 3)", "--by g --output fit.csv");
    assert!(run.err.contains("line 8"), "{}", run.err);

    folder.report("y ~ m*x", "--by g --output fit.csv");
    let written = folder.read("fit.csv");
    let starts =
        ["line,g,x,y,", "2,b,1", "4,b,2", "8,b,3", "3,a,1", "6,a,2", "5,'=1+1,1", "7,'=1+1,2"];
    assert_eq!(written.lines().count(), starts.len());
    assert!(written.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{written}");
}

#[test]
fn no_group_goes_missing_without_a_word() {
    let folder = Folder::with(&format!("{TABLE}void,1,NA\nlone,1,1\n"));
    let run = folder.fit("y ~ m*x + c", "--by g --skip-missing --output fit.csv --json");
    for note in ["no rows are left of 1 group: void", "leaves out 1 group with no fit"] {
        assert!(run.err.contains(note), "{}", run.err);
        assert!(run.json()[0]["notes"].to_string().contains(note));
    }
    assert_eq!(run.json()[0]["rows_skipped"], 1);
}
