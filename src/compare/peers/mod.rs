//! Other crates' solvers, with their default settings and with tuned ones.

mod argmin;
mod basin;
mod minpack;

use super::{Outcome, Solver, Task};

/// Under tight settings, the change in S at which a solver stops.
const TIGHT: f64 = 1e-15;
/// Under tight settings, the relative step at which a solver stops. A smaller one costs the peers
/// a fifth more time on NIST and brings them no more digits.
const TIGHT_STEP: f64 = 1e-10;

#[derive(Clone, Copy, PartialEq)]
enum Settings {
    Default,
    Tight,
}

impl Settings {
    /// The default is basin's. argmin has none, and would otherwise run on without end.
    fn iterations(self) -> u64 {
        match self {
            Self::Default => 1000,
            Self::Tight => 5000,
        }
    }
}

type Solve = fn(&Task<'_>, Settings) -> Outcome;

struct Peer {
    name: &'static str,
    solve: Solve,
    settings: Settings,
}

impl Solver for Peer {
    fn name(&self) -> String {
        match self.settings {
            Settings::Default => self.name.into(),
            Settings::Tight => format!("{}-tight", self.name),
        }
    }

    fn solve(&self, task: &Task<'_>) -> Outcome {
        (self.solve)(task, self.settings)
    }
}

pub(super) fn solvers() -> impl Iterator<Item = Box<dyn Solver>> {
    const BOTH: &[Settings] = &[Settings::Default, Settings::Tight];
    let peers: [(&str, Solve, &[Settings]); 8] = [
        ("levenberg-marquardt", minpack::levenberg_marquardt, BOTH),
        ("basin-lm", basin::cholesky, BOTH),
        ("basin-lm-nielsen", basin::nielsen, BOTH),
        ("basin-lm-qr", basin::pivoted_qr, BOTH),
        ("basin-lm-qr-orthogonality", basin::orthogonality, &[Settings::Tight]),
        ("argmin-gauss-newton", argmin::gauss_newton, BOTH),
        ("argmin-gauss-newton-ls", argmin::gauss_newton_line_search, BOTH),
        ("argmin-lbfgs", argmin::lbfgs, BOTH),
    ];
    peers.into_iter().flat_map(|(name, solve, variants)| {
        variants.iter().map(move |&settings| Box::new(Peer { name, solve, settings }) as _)
    })
}
