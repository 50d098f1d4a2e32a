//! Runs the terms over all their instances, for the cost alone or for the normal equations.
//!
//! The work is cut into *parts*. Each owns the records of some eliminated blocks, and a copy of
//! those of the reduced system. Their number depends on the problem alone, and their sums are
//! merged in order, so the result does not depend on the threads.

use std::ops::Range;

use fearless_simd::{Select, Simd, SimdBase, SimdFloat};

use super::layout::Batch;
use super::matrix::{Lanes, Matrix};
use super::products::{GROUP, transpose};
use super::term::{Compiled, Term};
use super::threads;
use crate::linalg::{Short, norm};
use crate::noise::discard_errors;
use crate::simd::RowBlock;
use crate::simd::{LANES, Lane, Vector, load, splat, vectorized};

/// The instances that a program runs over at once.
const ROWS: usize = 2 * GROUP;

const MOST_PARTS: usize = 16;
const LEAST_INSTANCES_IN_A_PART: usize = 4096;

/// Each lane of a part's copy must serve this many additions, or copying would cost too much.
const LEAST_USES_OF_A_COPY: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sums {
    pub squares: f64,
    /// The same, under each term's loss.
    pub cost: f64,
    /// The sum of the squared rounding errors, if those are found row by row.
    pub errors: f64,
}

impl std::iter::Sum for Sums {
    fn sum<I: Iterator<Item = Self>>(sums: I) -> Self {
        sums.fold(Self::default(), |a, b| Self {
            squares: a.squares + b.squares,
            cost: a.cost + b.cost,
            errors: a.errors + b.errors,
        })
    }
}

struct Part {
    eliminated: Range<usize>,
    /// Its instances in each batch.
    instances: Vec<Range<usize>>,
}

/// Records that one part adds to. They are cleared just ahead of their use, while that costs no
/// extra trip to memory.
struct Target<'a> {
    /// The lane of the matrix at which they begin.
    first: u32,
    lanes: &'a mut [Lane],
    cleared: usize,
}

impl<'a> Target<'a> {
    /// Takes the records in `range` from the front of `rest`.
    fn split(rest: &mut &'a mut [Lane], range: Range<u32>) -> Self {
        let lanes = rest.split_off_mut(..range.len()).expect("the parts divide these lanes");
        Self { first: range.start, lanes, cleared: 0 }
    }

    fn clear_to(&mut self, lane: u32) {
        let end = self.cleared.max((lane - self.first) as usize);
        self.lanes[self.cleared..end].fill([0.0; LANES]);
        self.cleared = end;
    }
}

pub(super) struct Assembler {
    pub terms: Vec<Term>,
    pub is_row_by_row: bool,
    batches: Vec<Batch>,
    parts: Vec<Part>,
    /// For the parts after the first, which writes to the matrix itself.
    copies: Vec<Lanes>,
}

impl Assembler {
    pub(super) fn new(terms: Vec<Term>, batches: Vec<Batch>, matrix: &Matrix) -> Self {
        let boundary = matrix.columns[matrix.eliminated];
        let reduced = (matrix.diagonals[matrix.blocks()] - boundary) as usize;
        let records = batches.iter().flat_map(|batch| &batch.records);
        let additions: usize = records.map(|r| r.targets.len() * r.products.lanes()).sum();
        let instances: usize = terms.iter().map(Term::len).sum();
        let count = (additions / (LEAST_USES_OF_A_COPY * reduced).max(1))
            .min(instances / LEAST_INSTANCES_IN_A_PART)
            .clamp(1, MOST_PARTS);
        // A power of two shares out evenly among most numbers of threads.
        let count = 1 << count.ilog2();

        let cut = |part: usize| {
            let even = (boundary - matrix.columns[0]) as usize * part / count;
            match part == count {
                true => matrix.eliminated,
                false => {
                    matrix.columns.partition_point(|&lane| lane < matrix.columns[0] + even as u32)
                }
            }
        };
        let parts = (0..count).map(|part| {
            let eliminated = cut(part)..cut(part + 1);
            let instances = batches.iter().map(|batch| {
                let all = batch.instances.len();
                let find = |block| batch.owners.partition_point(|&owner| (owner as usize) < block);
                match batch.eliminated {
                    Some(_) => find(eliminated.start)..find(eliminated.end),
                    None => all * part / count..all * (part + 1) / count,
                }
            });
            Part { instances: instances.collect(), eliminated }
        });
        let copies = (1..count).map(|_| Lanes::new(reduced)).collect();
        Self { parts: parts.collect(), terms, batches, copies, is_row_by_row: false }
    }

    pub(super) fn cost(&self, params: &[f64]) -> Sums {
        let sums =
            threads::map(self.parts.iter().collect(), false, RowBlock::new, |block, part| {
                let chunks = part.chunks(&self.batches).map(|(batch, range)| {
                    let term = &self.terms[batch.term];
                    run(
                        term,
                        &term.residuals,
                        &batch.instances[range],
                        params,
                        self.is_row_by_row,
                        block,
                    )
                });
                chunks.sum::<Sums>()
            });
        sums.into_iter().sum()
    }

    pub(super) fn linearize(&mut self, params: &[f64], matrix: &mut Matrix) {
        let Matrix { eliminated, ref diagonals, ref columns, ref mut values, .. } = *matrix;
        let (rest, reduced) = values.lanes().split_at_mut(columns[eliminated] as usize);
        let (mut own, mut links) = rest.split_at_mut(columns[0] as usize);
        let own_start = |block| if block < eliminated { diagonals[block] } else { columns[0] };
        let copies = std::iter::once(&mut *reduced).chain(self.copies.iter_mut().map(Lanes::lanes));
        let jobs = self.parts.iter().zip(copies).map(|(part, lanes)| {
            let Range { start, end } = part.eliminated;
            let own = Target::split(&mut own, own_start(start)..own_start(end));
            let links = Target::split(&mut links, columns[start]..columns[end]);
            (part, [own, links, Target { first: columns[eliminated], lanes, cleared: 0 }])
        });
        let (terms, batches, is_row_by_row) = (&self.terms, &self.batches, self.is_row_by_row);
        threads::map(jobs.collect(), false, RowBlock::new, |block, (part, mut targets)| {
            let [own, links, copy] = &mut targets;
            copy.lanes.fill([0.0; LANES]);
            for (batch, range) in part.chunks(batches) {
                let term = &terms[batch.term];
                run(
                    term,
                    &term.derivatives,
                    &batch.instances[range.clone()],
                    params,
                    is_row_by_row,
                    block,
                );
                if let Some(&last) = batch.owners.get(range.end - 1) {
                    own.clear_to(own_start(last as usize + 1));
                    links.clear_to(columns[last as usize + 1]);
                }
                for records in &batch.records {
                    let target = match batch.eliminated {
                        Some(position) if position == records.rows => &mut *own,
                        Some(position) if position == records.columns => &mut *links,
                        _ => &mut *copy,
                    };
                    let places = &records.targets[range.clone()];
                    records.products.add(block, places, target.first, target.lanes);
                }
            }
        });
        for copy in &self.copies {
            let pairs = reduced.as_flattened_mut().iter_mut().zip(copy.flat());
            pairs.for_each(|(total, share)| *total += share);
        }
    }

    pub(super) fn visit_norms(&self, params: &[f64], visit: &mut dyn FnMut(usize, &[f64])) {
        let (mut block, mut norms) = (RowBlock::new(), Vec::new());
        for batch in &self.batches {
            let term = &self.terms[batch.term];
            for instances in batch.instances.chunks(ROWS) {
                execute(term, &term.residuals, instances, params, &mut block);
                let of_instance = |i: usize| {
                    norm(&Short::from_iter(
                        (0..term.residuals.program.outputs()).map(|k| block.column(k)[i]),
                    ))
                };
                norms.clear();
                norms.extend((0..instances.len()).map(of_instance));
                visit(batch.term, &norms);
            }
        }
    }

    /// The first instance of each term that has a residual or a derivative that is not finite.
    pub(super) fn faults(&self, params: &[f64]) -> impl Iterator<Item = Fault> {
        let mut block = RowBlock::new();
        self.terms.iter().enumerate().filter_map(move |(index, term)| {
            let all: Vec<u32> = (0..term.len() as u32).collect();
            all.chunks(ROWS).find_map(|instances| {
                execute(term, &term.derivatives, instances, params, &mut block);
                instances.iter().enumerate().find_map(|(i, &instance)| {
                    let mut outputs = 0..term.derivatives.program.outputs();
                    let output = outputs.find(|&output| !block.column(output)[i].is_finite())?;
                    let derivative = output >= term.residuals.program.outputs();
                    Some(Fault { term: index, row: term.rows[instance as usize], derivative })
                })
            })
        })
    }
}

/// An instance that is not finite.
pub(crate) struct Fault {
    pub term: usize,
    /// Its row in the term's data.
    pub row: u32,
    /// Whether the residuals themselves are finite.
    pub derivative: bool,
}

impl Part {
    fn chunks<'a>(&self, batches: &'a [Batch]) -> impl Iterator<Item = (&'a Batch, Range<usize>)> {
        batches.iter().zip(&self.instances).flat_map(|(batch, range)| {
            let starts = range.clone().step_by(ROWS);
            starts.map(move |start| (batch, start..range.end.min(start + ROWS)))
        })
    }
}

/// Leaves a program's outputs for these instances in `block`, weighted by the term's loss.
fn run(
    term: &Term,
    code: &Compiled,
    instances: &[u32],
    params: &[f64],
    is_row_by_row: bool,
    block: &mut RowBlock,
) -> Sums {
    execute(term, code, instances, params, block);
    let errors = if is_row_by_row { discard_rounding(term, instances, params, block) } else { 0.0 };
    let (lanes, residuals) = (block.lanes(), term.residuals.program.outputs());
    let columns = &mut block.all_lanes()[..code.program.outputs() * lanes];
    vectorized!(simd => {
        let zero = splat(simd, 0.0);
        let (mut squares, mut cost) = (zero, zero);
        for lane in 0..instances.len().div_ceil(LANES) {
            let mut square = zero;
            for output in 0..residuals {
                let residual = load(simd, &columns[output * lanes + lane]);
                square = residual.mul_add(residual, square);
            }
            let rows = load(simd, &std::array::from_fn(|i| i as f64));
            let square = rows.simd_lt((instances.len() - lane * LANES) as f64).select(square, zero);
            squares += square;
            cost += match term.loss {
                None => square,
                Some(loss) => {
                    let terms = loss.terms(square.sqrt());
                    for entries in columns[lane..].iter_mut().step_by(lanes) {
                        *entries = *(load(simd, entries) * terms.weight.sqrt());
                    }
                    terms.cost
                }
            };
        }
        Sums { squares: squares.reduce_sum(), cost: cost.reduce_sum(), errors }
    })
}

/// Clears the residuals in `block` that are only rounding error, and returns the sum of the squared
/// errors of the others: how far they move when each input changes in its last digits.
#[cold]
fn discard_rounding(term: &Term, instances: &[u32], params: &[f64], block: &mut RowBlock) -> f64 {
    /// Inputs move by this many roundings, so that the effect stands out from that of one.
    const ROUNDINGS: f64 = 16.0;
    let (code, count, mut moved) = (&term.residuals, instances.len(), RowBlock::new());
    let inputs = term.widths.iter().sum::<usize>() + term.data_width;
    let mut errors = vec![0.0f64; code.program.outputs() * count];
    // A step on a manifold is resolved to the rounding of a radian, however small the turn.
    let least_sizes: Vec<f64> = term
        .widths
        .iter()
        .zip(&term.on_manifold)
        .flat_map(|(&width, &is_on)| std::iter::repeat_n(f64::from(is_on), width))
        .collect();
    // Any two inputs move the same way in the last pattern, and opposite ways in some other.
    for pattern in 0..=inputs.ilog2() + 1 {
        let [up, down] = [ROUNDINGS, -ROUNDINGS].map(|roundings| {
            load_inputs(term, code, instances, params, &mut moved);
            for input in 0..inputs {
                let share =
                    f64::EPSILON * if input >> pattern & 1 == 0 { roundings } else { -roundings };
                let least = least_sizes.get(input).copied().unwrap_or(0.0);
                for value in moved.column_mut(code.program.input_column(input)) {
                    *value += share * value.abs().max(least).copysign(*value);
                }
            }
            code.program.run(&code.uniforms, &mut moved);
            Vec::from_iter((0..errors.len()).map(|n| {
                (moved.column(n / count)[n % count] - block.column(n / count)[n % count]).abs()
            }))
        });
        // A jump, as of a wrapped angle, lies on one side only.
        (0..errors.len()).for_each(|n| errors[n] = errors[n].max(up[n].min(down[n]) / ROUNDINGS));
    }
    errors
        .chunks_mut(count)
        .enumerate()
        .for_each(|(k, errors)| discard_errors(block.column_mut(k), errors));
    norm(&errors).powi(2)
}

fn execute(term: &Term, code: &Compiled, instances: &[u32], params: &[f64], block: &mut RowBlock) {
    load_inputs(term, code, instances, params, block);
    code.program.run(&code.uniforms, block);
}

fn load_inputs(
    term: &Term,
    code: &Compiled,
    instances: &[u32],
    params: &[f64],
    block: &mut RowBlock,
) {
    block.reshape(instances.len().next_multiple_of(GROUP), code.program.registers());
    let mut column = code.program.input_column(0);
    let mut gather = |source: &[f64], width: usize, place: &dyn Fn(&mut [usize])| {
        let mut places = [0; ROWS];
        place(&mut places[..instances.len()]);
        // Rows that fill up the last group repeat a real one, which keeps them off slow paths.
        let first = places[0];
        places[instances.len()..].fill(first);
        let (places, lanes) = (&places[..block.rows()], block.lanes());
        let columns = &mut block.all_lanes()[column * lanes..][..width * lanes];
        vectorized!(simd => gather(simd, source, places, columns));
        column += width;
    };
    for (slot, &width) in term.widths.iter().enumerate() {
        gather(params, width, &|places| {
            for (place, &instance) in places.iter_mut().zip(instances) {
                *place = term.places[instance as usize * term.widths.len() + slot] as usize;
            }
        });
    }
    gather(&term.data, term.data_width, &|places| {
        for (place, &instance) in places.iter_mut().zip(instances) {
            *place = term.rows[instance as usize] as usize * term.data_width;
        }
    });
}

/// Fills row `i` of `columns` with the values that begin at `places[i]`.
#[inline(always)]
fn gather<S: Simd>(simd: S, source: &[f64], places: &[usize], columns: &mut [Lane]) {
    let places = places.as_chunks::<LANES>().0;
    let lanes = places.len();
    for (panel, columns) in columns.chunks_mut(LANES * lanes).enumerate() {
        for (lane, places) in places.iter().enumerate() {
            let mut rows = [splat(simd, 0.0); LANES];
            for i in 0..LANES {
                let rest = &source[places[i] + panel * LANES..];
                rows[i] = match rest.get(..LANES) {
                    Some(values) => Vector::from_slice(simd, values),
                    None => load(simd, &padded(rest)),
                };
            }
            for (k, column) in transpose(rows).into_iter().enumerate() {
                if let Some(target) = columns.get_mut(k * lanes + lane) {
                    *target = *column;
                }
            }
        }
    }
}

#[cold]
fn padded(values: &[f64]) -> Lane {
    std::array::from_fn(|i| values.get(i).copied().unwrap_or(0.0))
}
