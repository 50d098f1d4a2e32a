//! Hands the data and the options to the library.

use rayon::prelude::*;
use residua::{BestPoint, Error, Fit, Formula, Model, ModelData, Setup};

use super::Args;
use super::data::{Data, Group};
use crate::Refusal;
use crate::progress::Progress;

/// The level of every interval and band.
pub const LEVEL: f64 = 0.95;

/// Groups are turned into text this many at a time, on all threads.
pub const BATCH: usize = 4096;

pub struct Job<'a> {
    pub args: &'a Args,
    pub formula: &'a Formula,
    pub data: &'a Data<'a>,
    pub model: Model,
}

/// The ends of each parameter's profile interval. An open end is `None`.
type ProfileIntervals = Vec<[Option<f64>; 2]>;

pub struct Outcome<'a> {
    pub group: &'a Group,
    pub fit: Result<Fit, Error>,
    pub profile: Option<Result<ProfileIntervals, Error>>,
}

impl Outcome<'_> {
    /// The best point, if the best fit is a limit that no parameters attain.
    pub fn limit(&self) -> Option<&BestPoint> {
        self.fit.as_ref().err()?.best().filter(|best| !best.departures.is_empty())
    }

    /// The parameters of a fit or of a limit.
    pub fn params(&self) -> Option<&[f64]> {
        self.fit.as_ref().map(Fit::params).ok().or_else(|| Some(&self.limit()?.params))
    }

    pub fn profile(&self) -> Option<&ProfileIntervals> {
        self.profile.as_ref()?.as_ref().ok()
    }
}

impl<'a> Job<'a> {
    pub fn new(args: &'a Args, formula: &'a Formula, data: &'a Data) -> Self {
        Self { args, formula, data, model: data.formula.model() }
    }

    /// Fits every group. A group that cannot be fitted does not stop the others, but a bad option or
    /// a bad cell refuses the whole command.
    pub fn solve(&self, progress: &Progress) -> Result<Vec<Outcome<'a>>, Refusal> {
        let groups = &self.data.groups;
        let solve = |group| {
            let outcome = self.solve_group(group);
            progress.advance();
            outcome
        };
        let outcomes: Vec<Outcome> = if let [group] = &groups[..] {
            progress.stage("fitting");
            vec![solve(group)]
        } else {
            progress.counted_stage("fitting groups", groups.len());
            groups.par_iter().map(solve).collect()
        };

        let is_bad_input = |outcome: &&Outcome| {
            use Error::{InvalidOption, InvalidParameter, InvalidValue};
            matches!(
                outcome.fit,
                Err(InvalidOption { .. } | InvalidParameter { .. } | InvalidValue { .. })
            )
        };
        let never_ran =
            |outcome: &Outcome| outcome.fit.as_ref().is_err_and(|error| error.best().is_none());
        let refused = (outcomes.iter().find(is_bad_input))
            .or_else(|| outcomes.first().filter(|_| outcomes.iter().all(never_ran)));
        if let Some(message) = refused.and_then(|outcome| self.failure(outcome)) {
            return Err(message.into());
        }
        self.check_names(&outcomes)?;
        Ok(outcomes)
    }

    fn solve_group(&self, group: &'a Group) -> Outcome<'a> {
        let setup = self.setup(group);
        if let Some(x_sigma) = self.data.x_sigma(&group.rows) {
            let fit = setup.x_sigma(x_sigma).solve().map(|orthogonal| orthogonal.fit);
            return Outcome { group, fit, profile: None };
        }
        let fit = setup.solve();
        let to_profile = fit.as_ref().ok().filter(|_| self.args.profile);
        let profile = to_profile.map(|fit| setup.profile_intervals(fit, LEVEL));
        Outcome { group, fit, profile }
    }

    fn setup(&self, Group { rows, .. }: &Group) -> Setup<'_, ModelData<'_>> {
        let Self { args, data, .. } = self;
        let mut setup = self.model.fit(data.x(rows), data.y(rows)).method(args.method.into());
        setup = if args.local { setup.local() } else { setup.search() };
        for (name, value) in &args.start {
            setup = setup.start_at(name.as_str(), *value);
        }
        for (name, [low, high]) in &args.bounds {
            setup = setup.bound(name.as_str(), *low..=*high);
        }
        for (name, value) in &args.fix {
            setup = setup.fix(name.as_str(), *value);
        }
        if let Some(column) = data.weighting(rows) {
            setup = if args.sigma.is_some() { setup.sigma(column) } else { setup.weights(column) };
        }
        if args.absolute_sigma {
            setup = setup.absolute_sigma();
        }
        if let Some(loss) = args.loss {
            setup = setup.loss(loss.into());
        }
        if let Some(scale) = args.loss_scale {
            setup = setup.loss_scale(scale);
        }
        setup
    }

    /// The left side as written or, if it is a plain column, that column's own name.
    pub fn response_name(&self) -> &str {
        match self.data.is_transformed() {
            true => self.formula.response_text(),
            false => &self.data.names[self.data.roles.response[0]],
        }
    }
}
