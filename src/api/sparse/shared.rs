//! Several data sets fitted together, with some parameters in common.

use std::ops::Deref;

use crate::api::model::ModelData;
use crate::api::setup::Setup;
use crate::driver::shared::{DataSet, SharedSets, in_set};
use crate::driver::{Controls, Driver, Formulation, SearchMode};
use crate::error::Error;
use crate::minimize::Budget;
use crate::parameters::{Names, Parameter};
use crate::statistics::Fit;

/// A fit of several data sets. It dereferences to its [`Fit`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SharedFit {
    /// The shared parameters come first, and then each set's own, named `a[0]`, `a[1]` and so on.
    pub fit: Fit,
    /// For each data set, all parameters of its model, as [`predict`](crate::Model::predict) takes them.
    pub sets: Vec<Vec<f64>>,
    /// For each data set, its model's names, and where its parameters are among all.
    models: Vec<(Names, Vec<usize>)>,
}

impl SharedFit {
    /// The fit as one data set sees it, with the parameters of its model in their own order. Pass
    /// it to that model's bands. S and the degrees of freedom are still those of all sets.
    pub fn set(&self, index: usize) -> Option<Fit> {
        self.models.get(index).map(|(names, places)| self.fit.marginal(places, names.clone()))
    }
}

impl Deref for SharedFit {
    type Target = Fit;

    fn deref(&self) -> &Fit {
        &self.fit
    }
}

impl std::fmt::Display for SharedFit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.fit.fmt(f)
    }
}

/// Fits several data sets at once, with the `shared` parameters the same in all. The time is linear
/// in the number of sets.
///
/// Each set brings its own starts, bounds, weights and loss, and may have its own model. Starts
/// that are missing are searched for. An option of the whole fit, such as the method or a budget, may
/// be given with any set, and sets that give it must agree. A loss's scale that is not given is
/// estimated from all sets together. `local` and `search` are a set's own, and the shared parameters
/// are searched unless all sets are local.
///
/// ```
/// use residua::{Model, sparse::solve_shared};
///
/// let x = [0.0, 1.0, 2.0, 3.0];
/// let curves = [[8.0, 4.1, 1.9, 1.0], [2.0, 1.0, 0.5, 0.24]];
/// let decay = Model::new(|x, [a, k]| a * (-k * x).exp()).names(["a", "k"]);
/// let fit = solve_shared(["k"], curves.iter().map(|y| decay.fit(&x, y)))?;
/// assert_eq!(fit.names(), ["k", "a[0]", "a[1]"]);
/// assert!((fit.estimate("k")?.value - 0.69).abs() < 0.01);
/// # Ok::<(), residua::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::NotConverged`], or [`Error::InSet`] around an error that names the bad input.
pub fn solve_shared<'a>(
    shared: impl IntoIterator<Item: Into<Parameter>>,
    sets: impl IntoIterator<Item = Setup<'a, ModelData<'a>>>,
) -> Result<SharedFit, Error> {
    let shared: Vec<Parameter> = shared.into_iter().map(Into::into).collect();
    let setups: Vec<_> = sets.into_iter().collect();
    let controls = common_controls(&setups)?;
    let budget = &mut Budget::new(controls.time_limit, None);
    let sets = setups
        .iter()
        .enumerate()
        .map(|(index, setup)| data_set(setup, &shared).map_err(in_set(index)));
    let sets = sets.collect::<Result<Vec<_>, _>>()?;
    let names: Vec<Names> = sets.iter().map(|set| set.fit.names().clone()).collect();

    let mut joint = SharedSets::new(sets)?;
    Error::check_rows(joint.observations().rows, joint.space().free.len())?;
    let mut fit = Driver::new(&mut joint, controls, budget).solve()?;
    fit.is_joint =
        joint.places.iter().any(|places| !places.iter().copied().eq(0..fit.params().len()));
    let sets = joint
        .places
        .iter()
        .map(|places| places.iter().map(|&j| fit.params()[j]).collect())
        .collect();
    Ok(SharedFit { fit, sets, models: names.into_iter().zip(joint.places).collect() })
}

fn data_set<'a>(setup: &'a Setup<ModelData>, wanted: &[Parameter]) -> Result<DataSet<'a>, Error> {
    let mut fit = setup.options.formulate(&setup.kind)?;
    fit.observe()?;
    let (space, mut shared) = (fit.space(), Vec::new());
    for parameter in wanted {
        let j = fit.names().find(parameter, space.values.len())?;
        if shared.contains(&j) {
            return Err(fit.names().invalid(j, "it is listed twice as shared"));
        }
        shared.push(j);
    }
    Error::check_rows(
        fit.observations().rows,
        space.free.iter().filter(|j| !shared.contains(j)).count(),
    )?;
    Ok(DataSet { fit, search: setup.options.controls.search, shared })
}

/// The options of the whole fit, from whichever sets give them.
fn common_controls(setups: &[Setup<ModelData>]) -> Result<Controls, Error> {
    fn agreed<T: PartialEq>(
        option: &'static str,
        values: impl Iterator<Item = Option<T>>,
    ) -> Result<Option<T>, Error> {
        let mut given = values.flatten();
        let first = given.next();
        if given.any(|other| Some(other) != first) {
            return Err(Error::option(
                option,
                "it holds for the whole fit, but the data sets differ in it",
            ));
        }
        Ok(first)
    }
    let all = || setups.iter().map(|setup| setup.options.controls);
    let searches = || all().map(|controls| controls.search);
    Ok(Controls {
        trusts_start: false,
        method: agreed("method", all().map(|controls| controls.method))?,
        max_iterations: agreed("max_iterations", all().map(|controls| controls.max_iterations))?,
        time_limit: agreed("time_limit", all().map(|controls| controls.time_limit))?,
        least_decrease: agreed("stop_at_decrease", all().map(|controls| controls.least_decrease))?,
        absolute_sigma: agreed(
            "absolute sigma",
            all().map(|controls| Some(controls.absolute_sigma)),
        )?
        .ok_or(Error::NoData)?,
        search: searches().find(|&search| search != SearchMode::Never).unwrap_or(SearchMode::Never),
    })
}
