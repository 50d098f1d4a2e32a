//! Whole fits on one thread, beside the crates `levenberg-marquardt` and `basin`.
//!
//! ```text
//! cargo bench --bench fits                       Criterion, and then a table of speed-ups
//! cargo bench --bench fits -- --quick            the table alone, for the plain curves
//! cargo bench --bench fits -- --quick 64 peaks   the cases whose names hold all these words
//! cargo bench --bench fits -- --quick /          every case
//! ```
//!
//! `peers/mod.rs` says how the peers are set up. `RAYON_NUM_THREADS` gives residua more threads.

mod contest;
mod curves;
mod linear;
mod models;
mod peers;
mod problems;
mod table;

use std::process::ExitCode;
use std::time::Duration;

use contest::Case;
use criterion::Criterion;
use table::Table;

fn main() -> ExitCode {
    #[cfg(feature = "rayon")]
    if std::env::var_os("RAYON_NUM_THREADS").is_none() {
        let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
        one_thread.build_global().expect("nothing has used rayon yet");
    }

    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    // The words before any of Criterion's own options select the cases.
    let mut words: Vec<&str> = (arguments.iter().map(String::as_str))
        .skip_while(|argument| ["--bench", "--quick"].contains(argument))
        .take_while(|argument| !argument.starts_with('-'))
        .collect();
    let mut criterion = (has("--bench") && !has("--quick")).then(|| {
        Criterion::default()
            .warm_up_time(Duration::from_millis(100))
            .measurement_time(Duration::from_millis(400))
            .sample_size(10)
            .configure_from_args()
    });
    if words.is_empty() && criterion.is_none() {
        // `cargo test --benches` passes no flag, and wants only to see that this runs.
        words.push(if has("--quick") { "curves" } else { "curves-64/" });
    }

    let mut table = Table::default();
    for case in cases().filter(|case| words.iter().all(|word| case.id().contains(word))) {
        let contest = match &mut criterion {
            Some(criterion) => case.time_with(criterion),
            None => case.time_quickly(),
        };
        table.add(&case, contest);
    }
    print!("{table}");
    if table.has_failures() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn cases() -> impl Iterator<Item = Case> {
    [models::cases(), problems::cases(), linear::cases()].into_iter().flatten()
}
