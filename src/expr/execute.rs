//! The interpreter of a [`Program`].

use std::cell::Cell;

use fearless_simd::{Select, Simd, SimdBase, SimdFloat};

use super::Program;
use super::program::{Fused, Instruction, Operand, Operation, Register};
use crate::number::{Binary, Unary};
use crate::simd::RowBlock;
use crate::simd::each_lane;
use crate::simd::elementary::{self, binary_by_lane};
use crate::simd::{Lane, Vector, load, splat, vectorized};

/// Cells let one instruction hold several columns of the same block.
type Column<'a> = &'a [Cell<Lane>];

/// An operand's values, lane by lane.
trait Values<S: Simd>: Copy {
    fn at(self, simd: S, lane: usize) -> Vector<S>;
}

impl<S: Simd> Values<S> for Column<'_> {
    #[inline(always)]
    fn at(self, simd: S, lane: usize) -> Vector<S> {
        load(simd, &self[lane].get())
    }
}

impl<S: Simd> Values<S> for f64 {
    #[inline(always)]
    fn at(self, simd: S, _: usize) -> Vector<S> {
        splat(simd, self)
    }
}

pub(super) fn execute(
    program: &Program,
    uniforms: &[f64],
    inputs: &[&[f64]],
    start: usize,
    block: &mut RowBlock,
) {
    vectorized!(simd => {
        let (rows, lanes) = (block.rows(), block.lanes());
        for (i, input) in inputs.iter().enumerate() {
            let column = &mut block.all_lanes()[program.input_column(i) * lanes..][..lanes];
            // Padding with a real value keeps off the slow paths that special arguments take.
            each_lane(simd, &input[start..][..rows], input[start], #[inline(always)] |lane, value| column[lane] = *value);
        }
        execute_with(simd, program, uniforms, block);
    });
}

#[inline(always)]
pub(super) fn execute_with<S: Simd>(
    simd: S,
    program: &Program,
    uniforms: &[f64],
    block: &mut RowBlock,
) {
    let lanes = block.lanes();
    let memory = Cell::from_mut(block.all_lanes()).as_slice_of_cells();
    let column = |register: Register| &memory[register as usize * lanes..][..lanes];
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));

    for &Instruction { operation, result } in &program.instructions {
        let result = column(result);

        // Stores `$value` in each lane of the result, with the operands bound to their vectors.
        macro_rules! each {
            (|$($operand:ident),*| $value:expr) => {
                for lane in 0..lanes {
                    $(let $operand = $operand.at(simd, lane);)*
                    result[lane].set(*$value);
                }
            };
        }
        // Compiles `$body` once for an operand that is a column and once for a uniform.
        macro_rules! either {
            ($operand:ident, $body:expr) => {
                match $operand {
                    Operand::Register(register) => {
                        let $operand = column(register);
                        $body
                    }
                    Operand::Uniform(index) => {
                        let $operand = uniforms[index as usize];
                        $body
                    }
                }
            };
        }

        match operation {
            Operation::Copy(a) => either!(a, each!(|a| a)),
            Operation::Arithmetic(op, a, b) => either!(
                a,
                either!(
                    b,
                    match op {
                        Binary::Add => each!(|a, b| a + b),
                        Binary::Sub => each!(|a, b| a - b),
                        Binary::Mul => each!(|a, b| a * b),
                        _ => each!(|a, b| a / b),
                    }
                )
            ),
            Operation::Product(how, a, b, c) => {
                let b = column(b);
                either!(
                    a,
                    either!(
                        c,
                        match how {
                            Fused::Plus => each!(|a, b, c| a * b + c),
                            Fused::Minus => each!(|a, b, c| a * b - c),
                            Fused::SubtractedFrom => each!(|a, b, c| c - a * b),
                            Fused::Times => each!(|a, b, c| a * b * c),
                        }
                    )
                );
            }
            Operation::Unary(op, x) => {
                let x = column(x);
                match op {
                    Unary::Abs => each!(|x| x.abs()),
                    Unary::Signum => each!(|x| x.is_nan().select(x, one.copysign(x))),
                    Unary::Floor => each!(|x| x.floor()),
                    Unary::Sqrt => each!(|x| x.sqrt()),
                    Unary::Exp => each!(|x| elementary::exp(x)),
                    Unary::Ln => each!(|x| elementary::ln(x)),
                    Unary::Atan => each!(|x| elementary::atan(x)),
                    Unary::Log2 | Unary::Log10 => each!(|x| elementary::log(op, x)),
                    Unary::Sinh | Unary::Cosh | Unary::Tanh => {
                        each!(|x| elementary::hyperbolic(op, x))
                    }

                    _ => each!(|x| elementary::by_lane(op, x)),
                }
            }
            Operation::Binary(op, a, b) => {
                let (a, b) = (column(a), column(b));
                match op {
                    Binary::Chain => {
                        each!(|a, b| (a.simd_ne(0.0) & b.simd_ne(0.0)).select(a * b, zero));
                    }
                    Binary::Less => each!(|a, b| a.simd_lt(b).select(one, zero)),
                    Binary::AtMost => each!(|a, b| a.simd_le(b).select(one, zero)),
                    Binary::Min => each!(|a, b| a.min_precise(b)),
                    Binary::Max => each!(|a, b| a.max_precise(b)),
                    _ => each!(|a, b| &binary_by_lane(op, *a, *b)),
                }
            }
            Operation::Select(condition, yes, no) => {
                let (condition, yes, no) = (column(condition), column(yes), column(no));
                each!(|condition, yes, no| condition.simd_eq(0.0).select(no, yes));
            }
            Operation::SinCos { angle, cos } => {
                let (angle, cos) = (column(angle), column(cos));
                for lane in 0..lanes {
                    let pair = elementary::sin_cos(angle.at(simd, lane));
                    result[lane].set(*pair.0);
                    cos[lane].set(*pair.1);
                }
            }
            Operation::PowLn { base, exponent, ln } => {
                let (base, exponent, ln) = (column(base), column(exponent), column(ln));
                for lane in 0..lanes {
                    let pair = elementary::pow_ln(base.at(simd, lane), exponent.at(simd, lane));
                    result[lane].set(*pair.0);
                    ln[lane].set(*pair.1);
                }
            }
        }
    }
}
