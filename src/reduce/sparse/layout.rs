//! Gives each pair of blocks that share a residual its record, and each instance its records.

use super::lists::Lists;
use super::matrix::{Lanes, Link, Matrix, diagonal_lanes};
use super::ordering::Ordering;
use super::products::Products;
use super::term::Term;
use crate::error::Error;
use crate::error::limits::Limit;
use crate::simd::LANES;

/// Records are found by 32-bit offsets.
const ENTRIES: Limit = Limit { what: "entries in the normal equations", most: 4_000_000_000 };

/// The records of one block, or one pair of blocks, of each instance in a batch.
pub(super) struct Records {
    pub products: Products,
    /// Positions among an instance's free blocks.
    pub rows: usize,
    pub columns: usize,
    /// For each instance, the lane of its record.
    pub targets: Vec<u32>,
}

/// The instances of a term that have their eliminated block, if any, at the same position. They
/// are in the order of those blocks, so that a range of them writes to a range of the records.
pub(super) struct Batch {
    pub term: usize,
    pub eliminated: Option<usize>,
    pub instances: Vec<u32>,
    /// For each instance, its eliminated block. Empty if there is none.
    pub owners: Vec<u32>,
    pub records: Vec<Records>,
}

/// `sizes` and the terms number the blocks as the user does.
pub(super) fn lay_out(
    sizes: &[u32],
    terms: &[Term],
    ordering: &Ordering,
) -> Result<(Matrix, Vec<Batch>), Error> {
    let mut rank = vec![0; sizes.len()];
    let mut starts = vec![0];
    for (position, &block) in ordering.blocks.iter().enumerate() {
        rank[block as usize] = position;
        starts.push(starts[position] + sizes[block as usize] as usize);
    }
    let mut batches: Vec<Batch> = (0..terms.len())
        .flat_map(|term| batches(term, &terms[term], &rank, ordering.eliminated))
        .collect();

    // The pair of blocks behind each target, in the order of `all_targets`.
    let mut ends: Vec<[u32; 2]> = Vec::new();
    for batch in &batches {
        for &Records { rows, columns, .. } in &batch.records {
            ends.extend(batch.instances.iter().map(|&instance| {
                let variables = terms[batch.term].variables(instance as usize);
                [rows, columns].map(|position| rank[variables[position] as usize] as u32)
            }));
        }
    }
    let off_diagonal = ends.iter().enumerate().filter(|(_, [a, b])| a != b);
    let mut wanted = Lists::collect(
        sizes.len(),
        off_diagonal.map(|(i, &[a, b])| (a.min(b) as usize, (a.max(b), a < b, i as u32))),
    );

    let mut lanes = vec![0; ends.len()];
    let eliminated = ordering.eliminated;
    let size = |block: usize| starts[block + 1] - starts[block];
    let (mut links, mut diagonals, mut columns, mut used) =
        (Lists::new(), Vec::new(), Vec::new(), 0);
    let mut reserve = |lanes: usize| {
        used += lanes;
        (used - lanes) as u32
    };
    diagonals.extend((0..eliminated).map(|block| reserve(diagonal_lanes(size(block)))));
    columns.push(reserve(0));
    for block in 0..sizes.len() {
        if block >= eliminated {
            diagonals.push(reserve(diagonal_lanes(size(block))));
        }
        wanted[block].sort_unstable_by_key(|&(row, transposed, _)| (row, transposed));
        for same in wanted[block].chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (row, transposed, _) = same[0];
            let lane = reserve((size(row as usize) * size(block)).div_ceil(LANES));
            links.push(Link { row, lane, transposed });
            same.iter().for_each(|&(.., i)| lanes[i as usize] = lane);
        }
        links.close();
        if block < eliminated {
            columns.push(reserve(0));
        }
    }
    diagonals.push(reserve(0));

    let lane =
        |(&[a, b], lane): (&[u32; 2], u32)| if a == b { diagonals[a as usize] } else { lane };
    let mut all_targets = ends.iter().zip(lanes).map(lane);
    for batch in &mut batches {
        for records in &mut batch.records {
            records.targets = all_targets.by_ref().take(batch.instances.len()).collect();
        }
    }
    ENTRIES.check(used.saturating_mul(LANES))?;
    let values = Lanes::new(used + 1);
    Ok((Matrix { eliminated, starts, diagonals, columns, links, values }, batches))
}

/// A term's batches, still without their targets.
fn batches(index: usize, term: &Term, rank: &[usize], eliminated: usize) -> Vec<Batch> {
    let free = term.jacobian.len();
    let rank = |instance: usize, position: usize| rank[term.variables(instance)[position] as usize];
    let positions = (0..term.len()).map(|instance| {
        let position = (0..free).find(|&position| rank(instance, position) < eliminated);
        (position.unwrap_or(free), instance as u32)
    });
    let by_position = Lists::collect(free + 1, positions);
    let residuals = (0..term.residuals.program.outputs() as u32).map(Some).collect();

    let batch = |position: usize| {
        let mut instances = by_position[position].to_vec();
        let mut owners = Vec::new();
        if position < free {
            let owner = |&instance: &u32| rank(instance as usize, position) as u32;
            instances.sort_by_key(owner);
            owners.extend(instances.iter().map(owner));
        }
        let pairs = term.pairs().map(|(a, b)| if a == position { (b, a) } else { (a, b) });
        let records = (0..free).map(|a| (a, a)).chain(pairs).map(|(rows, columns)| {
            let products = match rows == columns {
                true => Products::diagonal(&term.jacobian[rows], &residuals),
                false => Products::link(&term.jacobian[rows], &term.jacobian[columns]),
            };
            Records { products, rows, columns, targets: Vec::new() }
        });
        let eliminated = (position < free).then_some(position);
        Batch { term: index, eliminated, instances, owners, records: records.collect() }
    };
    (0..=free).filter(|&position| !by_position[position].is_empty()).map(batch).collect()
}
