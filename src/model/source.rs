//! A model's rows, computed a block at a time and never stored.

use smallvec::SmallVec;

use super::compiled::Compiled;
use crate::error::Error;
use crate::kernel::{Block, Program, Uniforms};
use crate::local::dense::norm;
use crate::local::{Detail, Differences, Plan, Rows, Short, Source};

pub(super) struct ModelSource<'a> {
    compiled: &'a Compiled,
    /// The predictors, and then y. Without y, the residual is the model itself.
    inputs: SmallVec<[&'a [f64]; 4]>,
    rows: usize,
    program: &'a Program,
    uniforms: Uniforms,
    /// The program's outputs that are wanted, unless all are.
    kept: Option<Short<usize>>,
    /// The point, if derivatives are to be repaired there.
    repair: Option<Box<Plan>>,
}

impl<'a> ModelSource<'a> {
    #[inline]
    pub(super) fn new(
        compiled: &'a Compiled,
        x: &[&'a [f64]],
        y: Option<&'a [f64]>,
        rows: usize,
    ) -> Self {
        let (program, uniforms) = (&compiled.jacobian, Uniforms::new());
        let mut inputs = SmallVec::from_slice(x);
        inputs.extend(y);
        Self { compiled, inputs, rows, program, uniforms, kept: None, repair: None }
    }

    #[inline]
    fn run(&self, program: &Program, uniforms: &[f64], start: usize, block: &mut Block) {
        if self.y().is_none() {
            block.column_mut(program.input_column(self.inputs.len())).fill(0.0);
        }
        program.run_on(uniforms, &self.inputs, start, block);
    }

    #[inline]
    fn y(&self) -> Option<&[f64]> {
        self.inputs.get(self.compiled.predictors).copied()
    }

    #[cold]
    fn repair(&self, at: &Plan, start: usize, block: &mut Block) {
        let is_finite = |j: usize| block.column(j).iter().fold(true, |all, x| all & x.is_finite());
        if (0..at.free.len()).all(is_finite) {
            return;
        }
        let program = self.compiled.values();
        let (mut uniforms, mut scratch) = (Uniforms::new(), Block::new());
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
        let differences = Differences { plan: at, params: &at.values, centre: &centre, magnitude };
        for (column, &j) in at.free.iter().enumerate() {
            differences.repair(&mut values, j, block.column_mut(column));
        }
    }
}

impl Source for ModelSource<'_> {
    fn at(&mut self, plan: &Plan, params: &[f64], detail: Detail) -> Result<&dyn Rows, Error> {
        let has_jacobian = detail > Detail::Values;
        self.program = if has_jacobian { &self.compiled.jacobian } else { self.compiled.values() };
        self.program.prepare(params, &mut self.uniforms);
        if has_jacobian && !plan.is_all_free() {
            self.kept = Some(plan.free.iter().copied().chain([params.len()]).collect());
        } else if self.kept.is_some() {
            self.kept = None;
        }
        if detail == Detail::Repaired || self.repair.is_some() {
            let point = || Box::new(Plan { values: params.into(), ..plan.clone() });
            self.repair = (detail == Detail::Repaired).then(point);
        }
        Ok(self)
    }
}

impl Rows for ModelSource<'_> {
    fn len(&self) -> usize {
        self.rows
    }

    fn width(&self) -> usize {
        self.kept.as_ref().map_or(self.program.outputs(), Short::len)
    }

    fn registers(&self) -> usize {
        self.program.registers()
    }

    fn fill(&self, start: usize, block: &mut Block) {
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
