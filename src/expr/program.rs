//! A compiled graph: instructions that each work on a whole column of a block.

use smallvec::SmallVec;

use super::Node;
use super::execute::execute;
use crate::number::{Binary, Unary};
use crate::simd::RowBlock;

/// A column of the block.
pub(super) type Register = u32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operand {
    Register(Register),
    /// An index into the [`Uniforms`].
    Uniform(u32),
}

/// How the product `a * b` meets a third operand `c`. Both operations round, as in plain Rust; the
/// gain is one store and one load less.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fused {
    Plus,
    Minus,
    SubtractedFrom,
    Times,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    Copy(Operand),
    Unary(Unary, Register),
    /// `+`, `-`, `*` or `/`, which take a uniform operand directly.
    Arithmetic(Binary, Operand, Operand),
    Binary(Binary, Register, Register),
    Product(Fused, Operand, Register, Operand),
    Select(Register, Register, Register),
    /// The sine is the result, and the cosine comes with it.
    SinCos {
        angle: Register,
        cos: Register,
    },
    /// The power is the result, and the logarithm of the base comes with it.
    PowLn {
        base: Register,
        exponent: Register,
        ln: Register,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub operation: Operation,
    pub result: Register,
}

/// The values of a program's uniform nodes at one point.
pub(crate) type Uniforms = SmallVec<[f64; 32]>;

/// Computes outputs from inputs over a block. The outputs are the block's first columns, the inputs
/// come next, and the rest is scratch. Inputs are left as they were.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// The uniform nodes, whose operands index this list.
    pub(super) prologue: Vec<Node>,
    pub(super) instructions: Vec<Instruction>,
    pub(super) outputs: usize,
    pub(super) registers: usize,
}

impl Program {
    pub(crate) fn outputs(&self) -> usize {
        self.outputs
    }

    /// The number of columns that a block needs.
    pub(crate) fn registers(&self) -> usize {
        self.registers
    }

    /// The column in which the program expects an input.
    pub(crate) fn input_column(&self, input: usize) -> usize {
        self.outputs + input
    }

    /// Evaluates what depends on the parameters alone.
    #[inline]
    pub(crate) fn prepare(&self, params: &[f64], uniforms: &mut Uniforms) {
        if uniforms.len() != self.prologue.len() {
            uniforms.resize(self.prologue.len(), 0.0);
        }
        let values = uniforms.as_mut_slice();
        for (i, node) in self.prologue.iter().enumerate() {
            values[i] = node.evaluate(values, &[], params);
        }
    }

    /// Fills the outputs of a block whose inputs are loaded.
    #[cfg(feature = "sparse")]
    #[inline]
    pub(crate) fn run(&self, uniforms: &[f64], block: &mut RowBlock) {
        self.run_on(uniforms, &[], 0, block);
    }

    /// Loads the first inputs from these columns, from row `start` on, and fills the outputs.
    #[inline]
    pub(crate) fn run_on(
        &self,
        uniforms: &[f64],
        inputs: &[&[f64]],
        start: usize,
        block: &mut RowBlock,
    ) {
        execute(self, uniforms, inputs, start, block);
    }
}
