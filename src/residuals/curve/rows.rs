//! A model's rows, computed a block at a time and never stored.

use smallvec::SmallVec;

use super::RecordedCurve;
use crate::error::Error;
use crate::expr::{Program, Uniforms};
use crate::linalg::Short;
use crate::linalg::norm;
use crate::parameters::ParameterSpace;
use crate::residuals::{Detail, Differences, Evaluator, Rows};
use crate::simd::RowBlock;

pub(crate) struct CurveRows<'a> {
    curve: &'a RecordedCurve,
    /// The predictors, and then y. Without y, the residual is the model itself.
    inputs: SmallVec<[&'a [f64]; 4]>,
    rows: usize,
    program: &'a Program,
    uniforms: Uniforms,
    /// The program's outputs that are wanted, unless all are.
    kept: Option<Short<usize>>,
    /// The point, if derivatives are to be repaired there.
    repair: Option<Box<ParameterSpace>>,
}

impl<'a> CurveRows<'a> {
    #[inline]
    pub(crate) fn new(
        curve: &'a RecordedCurve,
        x: &[&'a [f64]],
        y: Option<&'a [f64]>,
        rows: usize,
    ) -> Self {
        let (program, uniforms) = (&curve.jacobian, Uniforms::new());
        let mut inputs = SmallVec::from_slice(x);
        inputs.extend(y);
        Self { curve, inputs, rows, program, uniforms, kept: None, repair: None }
    }

    #[inline]
    pub(crate) fn move_to(&mut self, space: &ParameterSpace, params: &[f64], detail: Detail) {
        let has_jacobian = detail > Detail::Values;
        self.program = if has_jacobian { &self.curve.jacobian } else { self.curve.values() };
        self.program.prepare(params, &mut self.uniforms);
        if has_jacobian && !space.is_all_free() {
            self.kept = Some(space.free.iter().copied().chain([params.len()]).collect());
        } else if self.kept.is_some() {
            self.kept = None;
        }
        if detail >= Detail::Repaired || self.repair.is_some() {
            let point = || Box::new(ParameterSpace { values: params.into(), ..space.clone() });
            self.repair = (detail >= Detail::Repaired).then(point);
        }
    }

    #[inline]
    fn run(&self, program: &Program, uniforms: &[f64], start: usize, block: &mut RowBlock) {
        if self.y().is_none() {
            block.column_mut(program.input_column(self.inputs.len())).fill(0.0);
        }
        program.run_on(uniforms, &self.inputs, start, block);
    }

    #[inline]
    fn y(&self) -> Option<&[f64]> {
        self.inputs.get(self.curve.predictors).copied()
    }

    #[cold]
    fn repair(&self, at: &ParameterSpace, start: usize, block: &mut RowBlock) {
        let is_finite = |j: usize| block.column(j).iter().fold(true, |all, x| all & x.is_finite());
        if (0..at.free.len()).all(is_finite) {
            return;
        }
        let program = self.curve.values();
        let (mut uniforms, mut scratch) = (Uniforms::new(), RowBlock::new());
        scratch.reshape(block.rows(), program.registers());
        let mut values = |params: &[f64], out: &mut Vec<f64>| {
            program.prepare(params, &mut uniforms);
            self.run(program, &uniforms, start, &mut scratch);
            out.clear();
            out.extend_from_slice(scratch.column(0));
            true
        };
        let centre = block.column(at.free.len()).to_vec();
        let magnitude = norm(&centre) + self.y().map_or(0.0, |y| norm(&y[start..][..centre.len()]));
        let noise = f64::EPSILON * magnitude;
        let differences = Differences { space: at, params: &at.values, centre: &centre, noise };
        for (column, &j) in at.free.iter().enumerate() {
            differences.repair(&mut values, j, block.column_mut(column));
        }
    }
}

impl Evaluator for CurveRows<'_> {
    fn at(
        &mut self,
        space: &ParameterSpace,
        params: &[f64],
        detail: Detail,
    ) -> Result<&dyn Rows, Error> {
        self.move_to(space, params, detail);
        Ok(self)
    }
}

impl Rows for CurveRows<'_> {
    fn len(&self) -> usize {
        self.rows
    }

    fn width(&self) -> usize {
        self.kept.as_ref().map_or(self.program.outputs(), Short::len)
    }

    fn registers(&self) -> usize {
        self.program.registers()
    }

    fn fill(&self, start: usize, block: &mut RowBlock) {
        self.run(self.program, &self.uniforms, start, block);
        for (to, &from) in self.kept.iter().flatten().enumerate() {
            if from != to {
                block.copy_column(from, to);
            }
        }
        if let Some(at) = &self.repair {
            self.repair(at, start, block);
        }
    }
}
