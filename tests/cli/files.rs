//! `--plot` and `--output`.

use std::fmt::Write as _;
use std::fs;

use crate::{DECAY, Folder, assert_near, decay};

#[test]
fn the_output_has_the_closed_form_band_of_a_line() {
    let folder = Folder::with("x,y\n0,1\n1,2\n\n2,4\n3,5\n");
    folder.report("y ~ a + b*x", "--output fit.csv");
    let written = folder.read("fit.csv");
    assert_eq!(written.lines().next(), Some("line,x,y,fitted,residual,band_lower,band_upper"));
    let last = written.lines().last().unwrap().split(',');
    let half = 4.302_652_729_749_46 * (0.1_f64 * (1.0 / 4.0 + 2.25 / 5.0)).sqrt();
    for (cell, expected) in last.zip([6.0, 3.0, 5.0, 5.1, -0.1, 5.1 - half, 5.1 + half]) {
        assert_near(cell.parse().unwrap(), expected, 1e-9);
    }
}

#[test]
fn the_plot_shows_every_part_and_keeps_names_as_text() {
    let folder = Folder::with(&decay().replacen("x,", "<t>&u,", 1));
    folder.report("y ~ a*exp(-k*`<t>&u`) + c", "--sigma s --plot fit.svg");
    let svg = folder.read("fit.svg");
    assert!(svg.contains("\n&lt;t&gt;&amp;u\n") && !svg.contains("<t>"));
    // The data, the residuals and the legend's marker.
    assert_eq!(svg.matches("<circle").count(), 30 + 30 + 1);
    assert_eq!(svg.matches("<polygon").count(), 1);
    assert!(svg.matches("<polyline").count() > 30);
    assert!(svg.trim_end().ends_with("</svg>"));
}

#[test]
fn several_predictors_are_plotted_as_observed_against_fitted() {
    let folder = Folder::with(&decay());
    folder.report("y ~ a*exp(-k*x) + c + d*s", "--plot fit.svg");
    assert!(folder.read("fit.svg").contains("\nfitted y\n"));
}

#[test]
fn a_plot_of_many_rows_stays_small_and_keeps_its_outlier() {
    let mut table = "x,y\n0.5,9\n".to_owned();
    for k in 0..50_000 {
        writeln!(table, "{0},{0}", f64::from(k) / 50_000.0).unwrap();
    }
    let folder = Folder::with(&table);
    folder.report("y ~ a*x", "--plot fit.svg");
    let svg = folder.read("fit.svg");
    assert!(svg.len() < 200_000 && svg.contains("\n8\n"));
}

#[test]
fn the_input_is_never_overwritten() {
    let folder = Folder::with(&decay());
    fs::hard_link(folder.path("data.csv"), folder.path("link.svg")).unwrap();
    for file in ["data.csv", "-"] {
        for options in ["--output data.csv", "--output ./data.csv", "--plot link.svg"] {
            folder.fit_file(file, DECAY, options).assert_refused("overwrite the input");
        }
    }
    assert_eq!(folder.read("data.csv"), decay());
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::with(&decay());
    let target = folder.path("target.csv");
    fs::write(&target, "old").unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, folder.path("link.csv")).unwrap();
    folder.report(DECAY, "--output link.csv");
    assert!(folder.read("target.csv").starts_with("line,"));
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_failure_leaves_the_files_as_they_were() {
    let folder = Folder::with(&decay());
    fs::write(folder.path("old.svg"), "old").unwrap();
    for (options, cause) in [
        ("--output ./old.svg", "the same file"),
        ("--output absent/fit.csv", "absent/fit.csv"),
        ("--output .", "folder"),
        ("--output fit.csv --start q=1", "no parameter"),
    ] {
        folder.fit(DECAY, &format!("--plot old.svg {options}")).assert_refused(cause);
    }
    assert_eq!(folder.read("old.svg"), "old");
    assert_eq!(fs::read_dir(folder.path(".")).unwrap().count(), 2);
}

#[test]
fn a_row_of_no_weight_has_no_scaled_residual() {
    let folder = Folder::with("x,y,w\n1,2,1\n2,4,1\n3,60,0\n4,8.1,1\n");
    folder.report("y ~ a*x", "--weights w --plot fit.svg");
    assert_eq!(folder.read("fit.svg").matches("<circle").count(), 4 + 3 + 1);
}
