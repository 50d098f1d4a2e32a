//! The `residua` program: a thin layer over the library's public API.

mod compare;
mod destination;
mod fit;
mod plot;
mod progress;
mod table;
mod text;

use std::io::{self, BufWriter, StdoutLock, Write};
use std::process::ExitCode;

use clap::Parser;

/// Why a command was refused: bad input or usage.
type Refusal = Box<dyn std::error::Error>;

/// Nonlinear least squares: fit a formula to a table, or compare solvers.
#[derive(Parser)]
#[command(
    name = "residua",
    version,
    after_help = "\
Examples:
  residua fit decay.csv 'y ~ a*exp(-k*t) + c' --plot fit.svg
  residua compare --suite nist
  residua fit --help"
)]
enum Command {
    /// Fit a formula to a table, and report the estimates with their uncertainty
    Fit(Box<fit::Args>),
    Compare(compare::Args),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Fit(args) => fit::run(&args),
        Command::Compare(args) => compare::run(args).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|refusal| {
        tell("error", &refusal.to_string());
        ExitCode::from(2)
    })
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<(), Refusal> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot print the report: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Writes to standard error. If that is closed, there is nobody to tell.
fn tell(kind: &str, message: &str) {
    writeln!(io::stderr(), "{kind}: {message}").ok();
}
