//! What the driver asks of a checked fit: one curve or function, several data sets, or a graph.

use crate::certify::Verdict;
use crate::descent::Descent;
use crate::error::Error;
use crate::linalg::Short;
use crate::minimize::{Budget, Settings};
use crate::noise::{Influence, LossGroup, Observations, Stage};
use crate::parameters::{Names, ParameterSpace};
use crate::statistics::Basis;

/// A point from which the search expects a minimum.
pub(crate) struct Lead {
    pub params: Short<f64>,
    /// The steps that the search took to it.
    pub iterations: usize,
    /// Whether it is worth a descent even if an earlier lead has given a minimum.
    pub is_close_call: bool,
}

/// `Ok(None)` where the cost or its derivatives are not finite at the start.
pub(crate) type Descended<C> = Result<Option<Descent<C>>, Error>;

/// Parameters here are all of them, the fixed ones too.
pub(crate) trait Formulation {
    /// JᵀJ at a point.
    type Curvature;

    fn space(&self) -> &ParameterSpace;
    fn names(&self) -> &Names;
    fn observations(&self) -> Observations;
    fn loss_groups(&self) -> &[LossGroup];

    /// How many free parameters only the rows of this loss group depend on, as far as that is known.
    fn own_parameters(&self, _group: usize) -> usize {
        0
    }

    /// The start, with a default for each value that was not given.
    fn start(&self) -> Short<f64>;

    /// Whether a parameter that needs a start has none.
    fn lacks_start(&self) -> bool {
        false
    }

    fn descend(
        &mut self,
        start: &[f64],
        stage: Stage,
        settings: Settings,
        budget: &mut Budget,
    ) -> Descended<Self::Curvature>;

    /// The first descent of a fit without a loss, for which there may be a shorter way.
    fn descend_from_start(
        &mut self,
        start: &[f64],
        settings: Settings,
        budget: &mut Budget,
    ) -> Descended<Self::Curvature> {
        self.descend(start, Stage::default(), settings, budget)
    }

    /// Of the minima that are the same as this one but for signs and order, the one that is like
    /// the start, if that is another.
    fn twin_like_start(
        &mut self,
        _minimum: &Descent<Self::Curvature>,
        _budget: &mut Budget,
    ) -> Option<Short<f64>> {
        None
    }

    /// Why nothing could be computed at a point.
    fn explain(&mut self, params: &[f64]) -> Error;

    /// Looks for a mistake of the user's behind a result, such as a wrong Jacobian.
    fn audit(&mut self, _result: &Descent<Self::Curvature>) -> Result<(), Error> {
        Ok(())
    }

    /// The cost and JᵀJ at a point.
    fn evaluate(&mut self, params: &[f64], stage: Stage) -> Result<(f64, Self::Curvature), Error>;

    /// Visits the norms of the weighted residuals of each row, for each of the loss groups.
    fn visit_norms(
        &mut self,
        params: &[f64],
        visit: &mut dyn FnMut(LossGroup, &[f64]),
    ) -> Result<(), Error>;

    fn influence(&mut self, params: &[f64], stage: Stage) -> Result<Influence, Error> {
        let mut influence = Influence::default();
        self.visit_norms(params, &mut |group, norms| {
            influence.add(stage.loss(group.option), group.width, norms)
        })?;
        Ok(influence)
    }

    /// What the statistics keep of a curvature at a point with this verdict.
    fn basis(&mut self, curvature: Self::Curvature, params: &[f64], verdict: &Verdict) -> Basis;

    /// Whether J is known to have full rank.
    fn is_regular(&self, _curvature: &Self::Curvature) -> bool {
        true
    }

    /// Whether there is any way to search.
    fn can_search(&self) -> bool {
        false
    }

    /// Whether a minimum looks so poor that a search is worth its cost.
    fn is_suspect(&mut self, _minimum: &Descent<Self::Curvature>, _stage: Stage) -> bool {
        false
    }

    /// A generous estimate of the noise's standard deviation, before any fit.
    fn noise_of_response(&self) -> Option<f64> {
        None
    }

    /// The leads to descend from, the best first. `known` is where the start itself has led.
    fn search(
        &mut self,
        _known: Option<&Descent<Self::Curvature>>,
        _stage: Stage,
        _budget: &mut Budget,
    ) -> Result<Vec<Lead>, Error> {
        Ok(Vec::new())
    }
}
