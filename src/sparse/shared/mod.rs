//! Several data sets fitted together, with some parameters in common.

mod start;

use std::ops::Deref;

use super::Graph;
use super::kind::ResidualKind;
use crate::error::Error;
use crate::kernel::{self, Expr, NodeId};
use crate::local::Robust;
use crate::model::ModelData;
use crate::setup::{Checked, Curve, Setup};
use crate::statistics::{Fit, Names, Observations, Parameter};
use start::shared_start;

/// How often the scales of losses are estimated anew, at most.
const RESCALINGS: usize = 20;

/// A fit of several data sets. It dereferences to its [`Fit`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SharedFit {
    /// The shared parameters come first, and then each set's own, named `a[0]`, `a[1]` and so on.
    pub fit: Fit,
    /// For each data set, all parameters of its model, as [`predict`](crate::Model::predict) takes them.
    pub sets: Vec<Vec<f64>>,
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
/// that are missing are searched for. The method and the budgets are those of the first set.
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
    let sets = (setups.iter().enumerate())
        .map(|(index, setup)| Set::new(setup, &shared).map_err(in_set(index)))
        .collect::<Result<Vec<_>, _>>()?;
    let first = sets.first().ok_or(Error::NoData)?;
    if sets.iter().any(|set| set.checked.absolute_sigma != first.checked.absolute_sigma) {
        return Err(Error::option(
            "absolute sigma",
            "it must be set for all data sets or for none",
        ));
    }
    let limits = common_limits(&sets)?;
    let observations = pooled(&sets);
    let own = |set: &Set| set.own.iter().filter(|j| set.checked.plan.free.contains(j)).count();
    let parameters = limits.iter().filter(|[low, high]| low < high).count()
        + sets.iter().map(own).sum::<usize>();
    if observations.rows < parameters {
        return Err(Error::TooFewRows { rows: observations.rows, parameters });
    }

    let mut start = shared_start(&sets, &limits);
    let mut fit = solve_from(&sets, &limits, &start)?;
    // A loss's scale is estimated at the shared values, so it must follow them.
    for _ in 0..if sets.iter().any(|set| set.checked.is_robust) { RESCALINGS } else { 0 } {
        let reached = &fit.params()[..start.len()];
        if reached.iter().zip(&start).all(|(new, old)| (new - old).abs() <= 1e-7 * old.abs()) {
            break;
        }
        start = reached.to_vec();
        fit = solve_from(&sets, &limits, &start)?;
    }
    fit.observations = observations;
    let (common, mut rest) = fit.params().split_at(shared.len());
    let of_set =
        |set: &Set| set.arrange(common, rest.split_off(..set.own.len()).unwrap_or_default());
    Ok(SharedFit { sets: sets.iter().map(of_set).collect(), fit })
}

/// One descent, from these values of the shared parameters.
fn solve_from(sets: &[Set], limits: &[[f64; 2]], start: &[f64]) -> Result<Fit, Error> {
    let first = &sets[0];
    let mut graph = Graph::with_options(&first.checked);
    let common = graph.declare_within(start, limits.to_vec());
    let mut names: Vec<String> =
        first.shared.iter().map(|&j| first.checked.names.get(j).into()).collect();
    for (index, set) in sets.iter().enumerate() {
        set.add_to(&mut graph, common, start).map_err(in_set(index))?;
        names.extend(set.own.iter().map(|&j| format!("{}[{index}]", set.checked.names.get(j))));
    }
    graph.names = Names::new(names, graph.start.len())?;

    Ok(graph.solve().map_err(|error| located(error, sets, &graph))?.fit)
}

fn in_set(set: usize) -> impl Fn(Error) -> Error {
    move |error| Error::InSet { set, error: Box::new(error) }
}

/// Puts an instance that is not finite in the terms of the data.
fn located(error: Error, sets: &[Set], graph: &Graph) -> Error {
    let Error::NotFiniteInstance { kind, instance, derivative, .. } = &error else {
        return error;
    };
    let kinds =
        graph.kinds.iter().enumerate().take_while(|(index, _)| graph.kind_name(*index) != *kind);
    let before: usize = kinds.map(|(_, kind)| kind.instances().len()).sum();
    let mut rows =
        sets.iter().enumerate().flat_map(|(index, set)| set.rows().map(move |row| (index, row)));
    let derivative = derivative.then(|| "a parameter".into());
    rows.nth(before + instance)
        .map_or(error, |(set, row)| in_set(set)(Error::NotFiniteAtStart { row, derivative }))
}

struct Set<'s, 'a> {
    setup: &'s Setup<'a, ModelData<'a>>,
    checked: Checked<'s>,
    /// The reciprocal of each row's standard deviation.
    roots: Vec<f64>,
    /// Its model's parameters, by their indices there.
    shared: Vec<usize>,
    own: Vec<usize>,
}

impl<'s, 'a> Set<'s, 'a> {
    fn new(setup: &'s Setup<'a, ModelData<'a>>, wanted: &[Parameter]) -> Result<Self, Error> {
        let checked = setup.checked()?;
        let (names, count) = (&checked.names, checked.plan.values.len());
        let mut shared = Vec::new();
        for parameter in wanted {
            let j = names.find(parameter, count)?;
            if shared.contains(&j) {
                let (name, reason) = (names.get(j).into(), "it is listed twice as shared".into());
                return Err(Error::InvalidParameter { name, reason });
            }
            shared.push(j);
        }
        let own = (0..count).filter(|j| !shared.contains(j)).collect();
        Ok(Self { setup, roots: checked.row_factors()?, checked, shared, own })
    }

    /// The rows that have weight.
    fn rows(&self) -> impl Iterator<Item = usize> {
        (0..self.roots.len()).filter(|&row| self.roots[row] > 0.0)
    }

    /// The model's parameters, in its order.
    fn arrange<T: Copy>(&self, shared: &[T], own: &[T]) -> Vec<T> {
        let mut all = [shared, own].concat();
        let values = shared.iter().chain(own);
        self.shared.iter().chain(&self.own).zip(values).for_each(|(&j, &value)| all[j] = value);
        all
    }

    /// This set alone, with the shared parameters held.
    fn solve_at(&self, shared: &[f64]) -> Result<Fit, Error> {
        let setup = self.setup.vary(self.setup.kind.clone(), None);
        self.shared
            .iter()
            .zip(shared)
            .fold(setup, |setup, (&j, &value)| setup.fix(j, value))
            .solve()
    }

    /// Adds its own block, started from the best values for `shared`, and its rows.
    fn add_to(&self, graph: &mut Graph, common: Option<u32>, shared: &[f64]) -> Result<(), Error> {
        let (start, loss) = match self.solve_at(shared) {
            Ok(fit) => (fit.params().to_vec(), fit.variance.loss()),
            // The other sets may still settle what this one cannot.
            Err(Error::NotConverged(best)) if !self.checked.is_robust => {
                (self.checked.start_or(&best.params), None)
            }
            Err(error) => return Err(error),
        };
        let own = graph.declare_planned(&self.checked, &self.own, &start);
        let (data, mut blocks, mut numbers) = (&self.setup.kind, Vec::new(), Vec::new());
        for row in self.rows() {
            blocks.extend(common.into_iter().chain(own));
            numbers.extend(data.x.iter().map(|x| x[row]).chain([data.y[row], self.roots[row]]));
        }
        graph.add_or_extend(self.kind(loss)?, blocks, numbers);
        Ok(())
    }

    /// Its inputs are the shared parameters, the set's own, x, y and the row's factor.
    fn kind(&self, loss: Option<Robust>) -> Result<ResidualKind, Error> {
        let (count, predictors) = (self.checked.plan.values.len(), self.setup.kind.x.len());
        let mut recorded = kernel::Graph::new();
        let leaves = recorded.record(|| (0..count + predictors).map(Expr::input).collect())?;
        let (params, x) = leaves.split_at(count);
        let (shared, own) = params.split_at(self.shared.len());
        let (model, output): (_, NodeId) = self.setup.kind.graph();
        let value = recorded.inline(model, &[output], x, &self.arrange(shared, own))[0];
        let outputs = recorded.record(|| {
            let [y, root] = [0, 1].map(|k| Expr::input(count + predictors + k));
            vec![(Expr::at(value) - y) * root]
        })?;
        let widths = [shared.len(), own.len()].into_iter().filter(|&width| width > 0).collect();
        let mut kind = ResidualKind::new(recorded, outputs, widths, predictors + 2);
        kind.loss = loss;
        Ok(kind)
    }
}

/// The bounds of each shared parameter that all sets admit. A fixed one has equal bounds.
fn common_limits(sets: &[Set]) -> Result<Vec<[f64; 2]>, Error> {
    let limits_of = |k: usize| {
        let limits = sets.iter().map(|set| set.checked.limits(set.shared[k]));
        match limits.reduce(|[a, b], [c, d]| [a.max(c), b.min(d)]) {
            Some([low, high]) if low <= high => Ok([low, high]),
            _ => Err(Error::InvalidParameter {
                name: sets[0].checked.names.get(sets[0].shared[k]).into(),
                reason: "it is shared, but no value suits all data sets' bounds and fixed values"
                    .into(),
            }),
        }
    };
    (0..sets[0].shared.len()).map(limits_of).collect()
}

fn pooled(sets: &[Set]) -> Observations {
    let all = || sets.iter().map(|set| set.checked.observations);
    Observations {
        rows: all().map(|own| own.rows).sum(),
        is_weighted: all().any(|own| own.is_weighted),
        log_weights: all().map(|own| own.log_weights).sum(),
        total: all().map(|own| own.total).sum(),
    }
}
