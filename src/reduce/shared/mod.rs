//! The quadratic model of data sets that share some variables.
//!
//! Each set is reduced to its own triangle, as a dense problem is. Together these make a block
//! arrow matrix, whose QR factorisation takes time linear in the sets, reveals rank, and does not
//! square the condition number.

mod arrow;

use std::ops::Range;

pub(crate) use arrow::ArrowQr;

use super::{Accumulator, CLEAR_MARGIN, Form, LocalModel, Objective, Solved, System};
use crate::linalg::{Dynamic, Short, norm};
use crate::noise::NoiseFloor;
use crate::parameters::ParameterSpace;
use crate::residuals::{Detail, ROUNDING_RESOLUTION};

/// Where each set's columns belong. The shared variables come first, and then each set's own.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub shared: usize,
    pub sets: Vec<SetLayout>,
}

#[derive(Debug)]
pub(crate) struct SetLayout {
    /// Its own variables.
    pub variables: Range<usize>,
    /// The column of its J for each of its own variables, and then for each shared one.
    pub columns: Short<usize>,
}

impl SetLayout {
    /// Each column of its J, with its variable.
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.columns.iter().copied().zip(self.variables.clone().chain(0..))
    }
}

/// Adds the rows of one set, at its free parameters, to an empty accumulator.
pub(crate) type SetReducer<'a> = &'a mut dyn FnMut(usize, &[f64], Detail, &mut Accumulator);

#[derive(Clone, Debug)]
pub(crate) struct SharedModel {
    triangles: Vec<Accumulator>,
    gradient: Vec<f64>,
    norms: Vec<f64>,
}

impl LocalModel for SharedModel {
    fn gradient(&self) -> &[f64] {
        &self.gradient
    }

    fn column_norms(&self) -> &[f64] {
        &self.norms
    }
}

pub(crate) struct Shared<'a> {
    layout: &'a Layout,
    space: &'a ParameterSpace,
    reducer: SetReducer<'a>,
    detail: Detail,
    factor: ArrowQr,
}

impl<'a> Shared<'a> {
    pub(crate) fn new(
        layout: &'a Layout,
        space: &'a ParameterSpace,
        reducer: SetReducer<'a>,
    ) -> Self {
        Self { layout, space, reducer, detail: Detail::Jacobian, factor: ArrowQr::default() }
    }
}

impl Objective for Shared<'_> {
    type Size = Dynamic;
    type Local = SharedModel;

    fn size(&self) -> Dynamic {
        Dynamic(self.space.free.len())
    }

    fn new_local(&self) -> SharedModel {
        let triangle = |set: &SetLayout| Accumulator::new(Form::Triangle, set.columns.len() + 1);
        let zeros = vec![0.0; self.space.free.len()];
        SharedModel {
            triangles: self.layout.sets.iter().map(triangle).collect(),
            gradient: zeros.clone(),
            norms: zeros,
        }
    }

    fn evaluate(&mut self, variables: &[f64], _: &SharedModel, local: &mut SharedModel) -> f64 {
        let mut cost = 0.0;
        for (index, (set, triangle)) in
            self.layout.sets.iter().zip(&mut local.triangles).enumerate()
        {
            let mut free = Short::from_elem(0.0, set.columns.len());
            set.pairs().for_each(|(column, variable)| free[column] = variables[variable]);
            for detail in [self.detail, self.detail.max(Detail::Repaired)] {
                triangle.reset(Form::Triangle);
                (self.reducer)(index, &free, detail, triangle);
                if triangle.entries.iter().all(|entry| entry.is_finite()) {
                    break;
                }
            }
            cost += triangle.cost();
            if cost.is_nan() {
                break;
            }
        }
        cost
    }

    fn linearize(
        &mut self,
        variables: &[f64],
        cost: f64,
        local: &mut SharedModel,
    ) -> Option<NoiseFloor> {
        local.gradient.fill(0.0);
        local.norms.fill(0.0);
        for (set, triangle) in self.layout.sets.iter().zip(&local.triangles) {
            for (column, variable) in set.pairs() {
                let entries: Short<f64> = (0..=column).map(|i| triangle.entry(i, column)).collect();
                local.norms[variable] = norm(&[local.norms[variable], norm(&entries)]);
                local.gradient[variable] += (0..=column)
                    .map(|i| entries[i] * triangle.entry(i, set.columns.len()))
                    .sum::<f64>();
            }
        }
        let errors: f64 = local.triangles.iter().map(|triangle| triangle.errors).sum();
        let norms = if self.detail == Detail::RowByRow { &[][..] } else { &local.norms };
        let is_finite = local.gradient.iter().chain(&local.norms).all(|entry| entry.is_finite());
        is_finite
            .then(|| NoiseFloor::of_rounding(norms, variables, cost).max(NoiseFloor(errors.sqrt())))
    }

    fn resolve_rows(&mut self) -> bool {
        std::mem::replace(&mut self.detail, Detail::RowByRow) != Detail::RowByRow
    }

    fn parameters(&self, variables: &[f64], _: &SharedModel) -> Short<f64> {
        self.space.complete(variables)
    }

    fn parameter_of(&self, variable: usize) -> Option<usize> {
        Some(self.space.free[variable])
    }

    fn solve(
        &mut self,
        local: &mut SharedModel,
        system: System,
        step: &mut [f64],
    ) -> Option<Solved> {
        self.factor.factorize(self.layout, local, system, ROUNDING_RESOLUTION);
        let decrement = self.factor.solve(self.layout, step);
        let [rank, clear_rank] =
            [0.0, CLEAR_MARGIN * ROUNDING_RESOLUTION].map(|level| self.factor.rank_at(level));
        let rank_deficient = rank < system.held.iter().filter(|&&held| !held).count();
        Some(Solved {
            decrement,
            rank_deficient,
            rank,
            clear_rank,
            second_order: false,
            is_held_back: false,
        })
    }

    fn solve_again(&mut self, _: &SharedModel, v: &mut [f64]) {
        self.factor.solve_normal(self.layout, v);
    }

    fn ranks(&mut self, local: &mut SharedModel) -> [usize; 2] {
        let count = local.norms.len();
        let solved =
            self.solve(local, System::undamped(&vec![false; count]), &mut vec![0.0; count]);
        solved.map_or([0; 2], |solved| [solved.rank, solved.clear_rank])
    }

    fn reduction(&mut self, local: &SharedModel, step: &[f64]) -> f64 {
        let of_set = |(set, triangle): (&SetLayout, &Accumulator)| {
            let of_row = |i: usize| {
                let image: f64 = set
                    .pairs()
                    .map(|(column, variable)| triangle.entry(i, column) * step[variable])
                    .sum();
                -image * (2.0 * triangle.entry(i, set.columns.len()) + image)
            };
            (0..set.columns.len()).map(of_row).sum::<f64>()
        };
        self.layout.sets.iter().zip(&local.triangles).map(of_set).sum()
    }
}
