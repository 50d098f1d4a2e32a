//! Orthogonal distance regression: errors in x as well as in y.

use std::ops::Deref;

use crate::api::model::ModelData;
use crate::api::setup::{Predictors, Setup};
use crate::driver::dense::{Columns, Data, Definition, DenseFit, observe_response};
use crate::driver::{Controls, Driver, Formulation, SearchMode};
use crate::error::{Error, Input};
use crate::linalg::{Short, short};
use crate::minimize::Budget;
use crate::noise::Weights;
use crate::parameters::ParameterSpace;
use crate::residuals::{Evaluator, OrthogonalRows, Projector};
use crate::statistics::Fit;

/// A fit with errors in x that is being set up: see [`Setup::x_sigma`].
#[derive(Debug)]
#[must_use = "nothing is fitted until `solve` is called"]
pub struct Orthogonal<'a> {
    setup: Setup<'a, ModelData<'a>>,
    x_sigma: Columns<'a>,
}

/// A fit with errors in x. It dereferences to its [`Fit`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OrthogonalFit {
    /// Of the model's own parameters. S includes the shifts of x.
    pub fit: Fit,
    /// For each predictor, its estimated true value in each row.
    pub x: Vec<Vec<f64>>,
}

impl Deref for OrthogonalFit {
    type Target = Fit;

    fn deref(&self) -> &Fit {
        &self.fit
    }
}

impl std::fmt::Display for OrthogonalFit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.fit.fmt(f)
    }
}

impl<'a> Setup<'a, ModelData<'a>> {
    /// Gives the standard deviations of x, in the shape of x, for an orthogonal distance
    /// regression. A zero means that x is exact there. It comes after all other options.
    ///
    /// The ratio of these to y's matters: without [`sigma`](Self::sigma) or weights, y's are 1.
    /// The fit starts from the ordinary one, which is searched for as usual.
    ///
    /// ```
    /// let (x, y) = ([0.1, 0.9, 2.1, 2.9, 4.1], [1.1, 3.0, 4.9, 7.1, 9.0]);
    /// let line = residua::Model::new(|x, [a, b]| a + b * x);
    /// let fit = line.fit(&x, &y).sigma(&[0.1; 5]).x_sigma(&[0.1; 5]).solve()?;
    /// assert!((fit.params()[1] - 2.0).abs() < 2.0 * fit.std_errors()[1].unwrap());
    /// # Ok::<(), residua::Error>(())
    /// ```
    pub fn x_sigma<M>(self, sigma: impl Predictors<'a, M>) -> Orthogonal<'a> {
        Orthogonal { setup: self, x_sigma: sigma.columns() }
    }
}

impl Orthogonal<'_> {
    /// Fits. `Ok` means that a local minimum was reached.
    ///
    /// # Errors
    ///
    /// [`Error::NotConverged`], with the best point reached, or an error that names the bad input.
    pub fn solve(&self) -> Result<OrthogonalFit, Error> {
        let (data, controls) = (&self.setup.kind, self.setup.options.controls);
        let budget = &mut Budget::new(controls.time_limit, None);
        let mut ordinary = self.setup.options.formulate(data)?;
        self.setup.options.check_whole(&mut ordinary)?;
        let roots = self.check(ordinary.weights)?;
        let mut driver = Driver::new(&mut ordinary, controls, budget);
        if self.x_sigma.is_empty() {
            return driver.solve().map(|fit| OrthogonalFit { fit, x: Vec::new() });
        }
        let (first, search) = driver.find_minimum()?;

        // With x free to move there may be a minimum where the ordinary fit has none.
        let mut parameters = ordinary.parameters.clone();
        for (start, &reached) in parameters.space.values.iter_mut().zip(&first.descent.params) {
            *start =
                if start.is_nan() || first.descent.verdict.is_minimum() { reached } else { *start };
        }
        let projector =
            Projector::new(data.model.recorded()?, [&data.x, &self.x_sigma], data.y, roots)?;
        let distances =
            Distances { projector, y: data.y, parameters: parameters.space.values.len() };
        let mut orthogonal = DenseFit::new(
            &distances,
            distances.data()?,
            parameters,
            ordinary.weights,
            ordinary.loss_groups()[0].option,
        );
        orthogonal.observe()?;
        let fit = Driver::new(
            &mut orthogonal,
            Controls { search: SearchMode::Never, trusts_start: true, ..controls },
            budget,
        )
        .solve()?;
        distances.describe(Fit { search, ..fit }, self.x_sigma.len())
    }

    /// Checks x's sigmas, and returns the reciprocal of each y's.
    fn check(&self, weights: &Weights) -> Result<Vec<f64>, Error> {
        let rows = self.setup.kind.y.len();
        Error::check_count("columns of x sigma", self.x_sigma.len(), self.setup.kind.x.len())?;
        for (predictor, sigma) in self.x_sigma.iter().enumerate() {
            Error::check_length(Input::XSigma(predictor), sigma.len(), rows)?;
            Error::check_values(Input::XSigma(predictor), sigma, |s| s.is_finite() & (s >= 0.0))?;
        }
        if let Weights::Correlated(_) = weights {
            return Err(Error::option(
                "covariance",
                "errors in x need independent rows; give sigma or weights",
            ));
        }
        Ok((0..rows).map(|row| weights.of_row(row).sqrt()).collect())
    }
}

/// The rows' distances from the curve, as a fit in the model's own parameters.
struct Distances<'a> {
    projector: Projector<'a>,
    y: &'a [f64],
    parameters: usize,
}

impl Distances<'_> {
    /// Adds the true x. R² and the likelihood are those of the ordinary fit that agrees with this
    /// one to first order: at the true x, with the variance σ² + (f'σₓ)².
    fn describe(&self, mut fit: Fit, predictors: usize) -> Result<OrthogonalFit, Error> {
        const BLOCK: usize = 256;
        let (mut x, mut y, mut weights) =
            (vec![Vec::new(); predictors], self.y.to_vec(), Vec::new());
        for start in (0..y.len()).step_by(BLOCK) {
            self.projector.project(
                fit.params(),
                start..y.len().min(start + BLOCK),
                |row, nearest| {
                    let root = self.projector.roots()[row];
                    x.iter_mut().zip(nearest.x).for_each(|(column, &value)| column.push(value));
                    y[row] += if root > 0.0 { nearest.tangent_offset / root } else { 0.0 };
                    weights.push((root * nearest.factor).powi(2));
                },
            );
        }
        let effective = observe_response(&y, &Weights::Precision(weights.into()))?;
        (fit.observations.log_weights, fit.observations.response) =
            (effective.log_weights, effective.response);
        fit.observations.is_weighted = true;
        Ok(OrthogonalFit { fit, x })
    }
}

impl Definition for Distances<'_> {
    fn parameter_count(&self) -> usize {
        self.parameters
    }

    fn data(&self) -> Result<Data<'_>, Error> {
        Ok(Data { response: Some(self.y), ..Data::default() })
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(OrthogonalRows::new(&self.projector))
    }

    fn linear(&self, space: &ParameterSpace) -> Short<bool> {
        short(space.free.len(), |_| false)
    }
}
