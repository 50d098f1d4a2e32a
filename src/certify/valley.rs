//! Weak directions, judged by their profiles.
//!
//! A suspect variable is moved and held while the others descend, as for a profile likelihood. That
//! follows a curved valley, along which a straight line would seem to rise.
//!
//! Where J has the highest rank that it has anywhere, the points with the same residuals form a
//! manifold (the constant-rank theorem), so a dependent column there is redundancy. A limit can
//! only lie where rank has been lost, or where a column has all but vanished.

use super::{Evidence, Judge, Limit, Lower};
use crate::minimize::{End, Point, Strategy};
use crate::reduce::{LocalModel, Objective, System};

/// The most variables whose profiles are followed, and the most that these times all variables may
/// be, since each profile takes some tens of factorisations.
const SUSPECTS: usize = 8;
const WORK: usize = 4000;

/// A variable's effect has vanished if doubling it moves the residuals by less than this share.
const VANISHED: f64 = 1e-4;

/// Noise that the derivatives do not show grows at most as a variable does, times this margin. A
/// larger rise needs no measurement of it.
const NOISE_GROWTH: f64 = 1e3;

/// A margin for the growth of a column along a profile.
const COLUMN_GROWTH: f64 = 10.0;

/// The multiples of a variable along its profile. The first few suffice unless it has vanished,
/// when nothing tells how far away its effect begins.
const OUTWARD: (usize, &[f64]) = (3, &[1.1, 2.0, 10.0, 1e3, 1e6, 1e12, 1e18, 1e27, 1e45]);
const INWARD: (usize, &[f64]) = (
    7,
    &[
        0.9, 0.5, 0.1, 1e-2, 1e-4, 1e-8, 1e-16, 0.0, -1.0, -10.0, -1e3, -1e6, -1e12, -1e18, -1e27,
        -1e45,
    ],
);

/// What the cost does on one side of the anchor, where it does not fall.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    /// At once, or after a flat stretch. A bound counts as a rise.
    Rises { after_flat: bool, beyond_slope: bool },
    /// As far as it can be computed.
    Level,
    /// It is not defined there, or the other variables could not follow.
    Unknown,
}

/// What following one variable showed.
struct Valley {
    inward: Side,
    outward: Side,
    /// Whether the variable has no effect, rather than one that the others make up for.
    has_vanished: bool,
    /// Whether holding it leaves no other variable in doubt.
    is_sole: bool,
}

pub(super) enum Finding {
    Limit(Box<Limit>),
    /// No variable leaves. If J says nothing of some direction, these are the idle variables.
    Bounded(Option<Vec<usize>>),
}

impl<O: Objective, S: Strategy<O>> Judge<'_, '_, '_, O, S> {
    /// Leaves only the `suspects` whose profiles were followed.
    pub(super) fn explore_valleys(
        &mut self,
        end: &End<O>,
        suspects: &mut Vec<usize>,
        is_stalled: bool,
    ) -> Result<Finding, Lower> {
        if suspects.is_empty() {
            return Ok(Finding::Bounded(None));
        }
        let (anchor, step) = (&self.anchor, &end.subproblem.gauss_newton_step);
        // Where the fit is exact, or an amplitude is on a bound, a variable may rightly be idle.
        let may_be_idle = anchor.noise().could_explain(anchor.cost)
            || self.minimizer.bounds.touches(&anchor.variables);
        // The largest terms first, since those that cancel are the ones that leave.
        let urgency = |j: usize| {
            if step[j] == 0.0 {
                f64::INFINITY
            } else {
                (step[j] * anchor.local.column_norms()[j]).abs()
            }
        };
        suspects.sort_by(|&a, &b| urgency(b).total_cmp(&urgency(a)));
        // Redundant variables stay near their starts, and must not use up the turns of one that leaves.
        suspects.sort_by_key(|&j| {
            !(has_vanished(anchor, j) || self.origin.is_outgrown(j, anchor.variables[j]))
        });
        let [rank, _] = self.minimizer.objective.ranks(&mut self.anchor.local);
        let most = SUSPECTS.min(WORK / self.anchor.variables.len());

        let (mut leaving, mut idle, mut is_weak, mut next) = (Vec::new(), Vec::new(), false, 0);
        while let Some(&j) = suspects.get(next) {
            next += 1;
            let is_zero = self.anchor.local.column_norms()[j] == 0.0;
            let Valley { inward, outward, has_vanished, is_sole } = match next <= most {
                true => self.profile(j, suspects)?,
                false if (is_zero && self.origin.column_norms[j] > 0.0) || rank == 0 => Valley {
                    inward: Side::Level,
                    outward: Side::Level,
                    has_vanished: true,
                    is_sole: false,
                },
                false => continue,
            };
            let has_lost_rank = self.minimizer.peak_rank > rank;
            let is_redundant = !has_lost_rank && !has_vanished && self.is_dependent(j, rank);
            match (inward, outward) {
                _ if is_redundant => {}
                (Side::Level, Side::Level)
                    if has_vanished && !may_be_idle && (has_lost_rank || !is_zero || rank == 0) =>
                {
                    leaving.push((
                        j,
                        self.anchor.variables[j].abs() >= self.origin.variables[j].abs(),
                    ));
                }
                (Side::Level, Side::Level) => {}
                (_, Side::Level) => leaving.push((j, true)),
                (Side::Level, Side::Rises { .. }) if has_vanished => leaving.push((j, false)),
                _ => {}
            }
            let is_blind =
                |side: Side| matches!(side, Side::Level | Side::Rises { beyond_slope: true, .. });
            idle.extend((has_vanished && (is_blind(inward) || is_blind(outward))).then_some(j));
            let is_flat =
                |side: Side| matches!(side, Side::Level | Side::Rises { after_flat: true, .. });
            is_weak |= is_stalled || (!has_vanished && (is_flat(inward) || is_flat(outward)));
            if is_sole
                && leaving.is_empty()
                && [inward, outward]
                    .iter()
                    .all(|side| matches!(side, Side::Rises { after_flat: false, .. }))
            {
                break;
            }
        }
        suspects.truncate(next.min(most));
        if !leaving.is_empty() {
            let mut limit = self.trace_limit(&leaving)?;
            limit.held.extend(idle);
            limit.held.sort_unstable();
            limit.held.dedup();
            return Ok(Finding::Limit(limit));
        }
        let is_blurred = is_weak && rank == step.len();
        Ok(Finding::Bounded((is_blurred || !idle.is_empty()).then_some(idle)))
    }

    /// Whether J keeps its `rank` without the column of variable `j`.
    fn is_dependent(&mut self, j: usize, rank: usize) -> bool {
        let held = Vec::from_iter((0..self.anchor.variables.len()).map(|k| k == j));
        let solved = self.minimizer.objective.solve(
            &mut self.anchor.local,
            System::undamped(&held),
            &mut vec![0.0; held.len()],
        );
        solved.is_some_and(|solved| solved.rank >= rank)
    }

    /// Looks inward and outward along variable `j`. Those that grow with it join the `suspects`.
    fn profile(&mut self, j: usize, suspects: &mut Vec<usize>) -> Result<Valley, Lower> {
        /// A variable moves with the suspect if it changes by this share of itself.
        const PARTNER: f64 = 1e-2;
        let mut found = Valley {
            inward: Side::Unknown,
            outward: Side::Unknown,
            has_vanished: has_vanished(&self.anchor, j),
            is_sole: false,
        };
        found.outward = self.walk(j, true, &mut found)?;
        let (now, was) = (&self.minimizer.current.variables, &self.anchor.variables);
        let moved = (0..was.len()).filter(|&k| (now[k] - was[k]).abs() > PARTNER * was[k].abs());
        let partners = Vec::from_iter(moved.map(|k| (k, now[k].abs() > was[k].abs())));
        found.inward = self.walk(j, false, &mut found)?;

        let rank = self.minimizer.objective.ranks(&mut self.anchor.local)[0];
        if found.outward == Side::Level && found.inward != Side::Level {
            self.seek_rank(&partners, rank);
        }
        if found.outward != (Side::Rises { after_flat: false, beyond_slope: false })
            && self.minimizer.peak_rank > rank
        {
            let joining = Vec::from_iter(
                partners.into_iter().map(|(k, _)| k).filter(|k| !suspects.contains(k)),
            );
            suspects.extend(joining);
        }
        Ok(found)
    }

    /// A descent that began near a limit has never seen the rank that J has further in. This looks
    /// for one above `rank`, with the variables that would be `leaving`, outward or not, drawn back.
    fn seek_rank(&mut self, leaving: &[(usize, bool)], rank: usize) {
        for multiple in &INWARD.1[2..INWARD.0] {
            let mut inner = self.anchor.variables.clone();
            for &(k, is_outward) in leaving {
                inner[k] = self
                    .minimizer
                    .bounds
                    .clamp(k, inner[k] * if is_outward { *multiple } else { multiple.recip() });
            }
            if self.minimizer.peak_rank <= rank && self.minimizer.move_to(&inner, None) {
                self.note_rank();
            }
        }
    }

    fn note_rank(&mut self) {
        let minimizer = &mut *self.minimizer;
        if minimizer.peak_rank < self.anchor.variables.len() {
            let [_, clear] = minimizer.objective.ranks(&mut minimizer.current.local);
            minimizer.peak_rank = minimizer.peak_rank.max(clear);
        }
    }

    /// Follows the profile of variable `j` away from zero or towards it, until the cost differs.
    fn walk(&mut self, j: usize, is_outward: bool, found: &mut Valley) -> Result<Side, Lower> {
        let (value, norm) = (self.anchor.variables[j], self.anchor.local.column_norms()[j]);
        let (first_few, multiples) = if is_outward { OUTWARD } else { INWARD };
        let count = if has_vanished(&self.anchor, j) { multiples.len() } else { first_few };
        // At zero, the size is that which would move the residuals by their own norm, if any would.
        let size = [value, self.anchor.cost.sqrt() / norm]
            .into_iter()
            .find(|size| size.is_normal())
            .unwrap_or(1.0);
        let mut targets = multiples[..count]
            .iter()
            .map(|multiple| if value == size { multiple * value } else { (multiple - 1.0) * size });

        self.return_to_anchor();
        let mut side = Side::Unknown;
        while let Some(target) = targets.next() {
            let Some(end) = self.hold_at(j, target) else { break };
            let evidence = Evidence { point: self.minimizer.current, ..self.evidence(&end) };
            let (remaining, is_blocked) =
                (evidence.reduction(), evidence.point.variables[j] != target);
            found.is_sole = !(0..self.anchor.variables.len()).any(|k| evidence.is_suspect(k));
            if self.is_below(self.anchor.cost) {
                self.run_down(j, targets);
                return Err(Lower::AlongValley { variable: j, is_outward });
            }
            let after_flat = side == Side::Level;
            let point = &self.minimizer.current;
            let (rise, tolerance) = (
                point.cost - self.anchor.cost,
                self.tolerance.max(point.noise().resolution(point.cost)),
            );
            // What the column itself could make of this change.
            let reach = COLUMN_GROWTH * norm * (point.variables[j] - value).abs();
            let beyond_slope = rise > reach * (2.0 * self.anchor.cost.sqrt() + reach);
            let noise_growth = NOISE_GROWTH * (target / size).abs().max((size / target).abs());
            if rise <= tolerance && is_blocked {
                return Ok(Side::Rises {
                    after_flat: true,
                    beyond_slope: !is_outward || point.variables[j] != value,
                });
            } else if rise <= tolerance {
                side = Side::Level;
                // It may only have been near zero.
                found.has_vanished &= has_vanished(point, j);
                if !found.has_vanished && targets.len() + first_few <= count {
                    break;
                }
            } else if rise - remaining > tolerance
                && (rise - remaining > noise_growth * tolerance
                    || rise - remaining > self.measured_resolution())
            {
                return Ok(Side::Rises { after_flat, beyond_slope });
            } else {
                // A descent that failed, or that noise has stopped, shows no rise.
                break;
            }
        }
        Ok(side)
    }

    /// Descends from the current point with variable `j` held at `target`, or at the bound before it.
    pub(super) fn hold_at(&mut self, j: usize, target: f64) -> Option<End<O>> {
        let mut start = self.minimizer.current.variables.clone();
        start[j] = self.minimizer.bounds.clamp(j, target);
        let end = self.probe(&start, Some(j), Some(self.anchor.cost))?;
        self.note_rank();
        Some(end)
    }

    /// Goes on along a profile for as long as it falls.
    fn run_down(&mut self, j: usize, targets: impl Iterator<Item = f64>) {
        for target in targets {
            let best = self.minimizer.current.clone();
            if !(self.hold_at(j, target).is_some() && self.is_below(best.cost)) {
                *self.minimizer.current = best;
                return;
            }
        }
    }
}

pub(super) fn has_vanished<O: Objective>(at: &Point<O>, j: usize) -> bool {
    let effect = at.local.column_norms()[j] * at.variables[j].abs();
    effect <= VANISHED * at.cost.sqrt() || at.noise().could_explain(effect * effect)
}
