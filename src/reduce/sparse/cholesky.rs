//! Forms the reduced system and factorises it with faer. The symbolic analysis is done once.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::perm::PermRef;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::supernodal::{
    self, SupernodalLltRef, SymbolicSupernodalCholesky,
};
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering,
    factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMat};
use faer::{Conj, MatMut, Par, Side};

use super::lists::Lists;
use super::matrix::{Lanes, Matrix};
use super::ordering::LARGEST_FACTOR;
use super::schur::{PANEL_LANES, Schur};
use super::threads::{self, Threads};
use crate::error::Error;
use crate::simd::LANES;

/// Below this many entries in E, forming the reduced system is not worth waking a thread.
const LIGHT_COUPLING: usize = 100_000;

/// Below this many entries in one supernode, faer's threads cost more than they gain.
const LIGHT_SUPERNODE: usize = 500_000;

pub(super) const TOO_LARGE: Error =
    Error::TooLarge { what: "entries in a sparse factorisation", most: LARGEST_FACTOR };

pub(super) struct Cholesky {
    /// The lower triangle by columns, with whole diagonal blocks, so that the columns of one block
    /// make a dense matrix. faer does not read above the diagonal.
    pattern: SymbolicSparseColMat<u32>,
    values: Vec<f64>,
    symbolic: SymbolicCholesky<u32>,
    factor: Vec<f64>,
    memory: MemBuffer,
    threads: Par,
    allowed: Threads,
    /// Whether blocks below the diagonal are kept. A preconditioner leaves them out.
    complete: bool,
}

fn supernodes(symbolic: &SymbolicCholesky<u32>) -> &SymbolicSupernodalCholesky<u32> {
    match symbolic.raw() {
        SymbolicCholeskyRaw::Supernodal(supernodes) => supernodes,
        SymbolicCholeskyRaw::Simplicial(_) => unreachable!("supernodes were asked for"),
    }
}

impl Cholesky {
    /// Analyses the reduced system that has the blocks `below` its diagonal, or only the diagonal.
    /// `None` if that system is empty.
    pub(super) fn new(
        matrix: &Matrix,
        below: Option<&Lists<u32>>,
        allowed: Threads,
    ) -> Result<Option<Self>, Error> {
        let (first, offset) = (matrix.eliminated, matrix.first_reduced());
        let n = matrix.variables() - offset;
        if n == 0 {
            return Ok(None);
        }
        let (mut bounds, mut rows) = (vec![0], Vec::new());
        for block in first..matrix.blocks() {
            let top = rows.len();
            let later = below.map_or(&[][..], |below| &below[block - first]);
            for row in std::iter::once(block).chain(later.iter().map(|&row| first + row as usize)) {
                rows.extend(matrix.span(row).map(|variable| (variable - offset) as u32));
            }
            let column = top..rows.len();
            bounds.push(rows.len() as u32);
            for _ in 1..matrix.span(block).len() {
                rows.extend_from_within(column.clone());
                bounds.push(rows.len() as u32);
            }
            if rows.len() > LARGEST_FACTOR {
                return Err(TOO_LARGE);
            }
        }
        let values = vec![0.0; rows.len()];
        let pattern = SymbolicSparseColMat::new_checked(n, n, bounds, None, rows);

        // The blocks are in order already, but faer takes a lower triangle only with a permutation.
        let identity: Vec<u32> = (0..n as u32).collect();
        let order = SymmetricOrdering::Custom(PermRef::new_checked(&identity, &identity, n));
        let params = CholeskySymbolicParams {
            // Blocks of three already make this the faster kind.
            supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SUPERNODAL,
            ..Default::default()
        };
        let symbolic = factorize_symbolic_cholesky(pattern.as_ref(), Side::Lower, order, params)
            .ok()
            .filter(|symbolic| symbolic.len_val() <= 2 * LARGEST_FACTOR)
            .ok_or(TOO_LARGE)?;

        let nodes = supernodes(&symbolic);
        let sizes = nodes.col_ptr_for_val().windows(2).map(|pair| pair[1] - pair[0]);
        let threads =
            match sizes.max().unwrap_or(0) as usize > LIGHT_SUPERNODE && allowed == Threads::All {
                true => threads::for_faer(),
                false => Par::Seq,
            };
        let scratch = supernodal::factorize_supernodal_numeric_llt_scratch::<u32, f64>(
            nodes,
            threads,
            Default::default(),
        );
        Ok(Some(Self {
            memory: MemBuffer::new(scratch.or(nodes.solve_in_place_scratch::<f64>(1, Par::Seq))),
            factor: vec![0.0; symbolic.len_val()],
            complete: below.is_some(),
            pattern,
            values,
            symbolic,
            threads,
            allowed,
        }))
    }

    /// Factorises the reduced system, with `shift` added to the diagonal of the whole. False if
    /// that is not positive definite.
    pub(super) fn factorize(&mut self, matrix: &Matrix, schur: &Schur, shift: &[f64]) -> bool {
        self.form(matrix, schur, shift);
        supernodal::factorize_supernodal_numeric_llt(
            &mut self.factor,
            SparseColMatRef::new(self.pattern.as_ref(), &self.values),
            Default::default(),
            supernodes(&self.symbolic),
            self.threads,
            MemStack::new(&mut self.memory),
            Default::default(),
        )
        .is_ok()
    }

    /// Each block's columns are one job, so threads share nothing that they write.
    fn form(&mut self, matrix: &Matrix, schur: &Schur, shift: &[f64]) {
        let (offset, mut rest) = (matrix.first_reduced(), self.values.as_mut_slice());
        let jobs = (matrix.eliminated..matrix.blocks()).map(|block| {
            let span = matrix.span(block);
            let rows = self.pattern.as_ref().row_idx_of_col_raw(span.start - offset);
            let values = rest.split_off_mut(..rows.len() * span.len());
            Columns { block, rows, values: values.expect("the pattern has these columns") }
        });
        let coupling = matrix.columns[matrix.eliminated] as usize * LANES;
        let lanes = if coupling > 0 { (matrix.variables() - offset) * PANEL_LANES } else { 0 };
        let complete = self.complete;
        threads::map(
            jobs.collect(),
            coupling < LIGHT_COUPLING || self.allowed == Threads::One,
            || Lanes::new(lanes),
            |sums, mut columns| {
                match coupling {
                    0 => columns.values.fill(0.0),
                    _ => columns.set_eliminated(matrix, schur, complete, sums),
                }
                columns.add_own(matrix, shift, complete);
            },
        );
    }

    /// Overwrites a right-hand side with the solution.
    pub(super) fn solve(&mut self, x: &mut [f64]) {
        let x = MatMut::from_column_major_slice_mut(x, self.pattern.nrows(), 1);
        let stack = MemStack::new(&mut self.memory);
        SupernodalLltRef::new(supernodes(&self.symbolic), &self.factor).solve_in_place_with_conj(
            Conj::No,
            x,
            Par::Seq,
            stack,
        );
    }

    /// Overwrites `x` with L⁻¹ x.
    pub(super) fn solve_lower(&mut self, x: &mut [f64]) {
        let x = MatMut::from_column_major_slice_mut(x, self.pattern.nrows(), 1);
        let stack = MemStack::new(&mut self.memory);
        SupernodalLltRef::new(supernodes(&self.symbolic), &self.factor).l_solve_with_conj(
            Conj::No,
            x,
            Par::Seq,
            stack,
        );
    }

    pub(super) fn factor(&self) -> SupernodalLltRef<'_, u32, f64> {
        SupernodalLltRef::new(supernodes(&self.symbolic), &self.factor)
    }
}

/// One block's columns of the reduced system.
struct Columns<'a> {
    block: usize,
    rows: &'a [u32],
    values: &'a mut [f64],
}

impl Columns<'_> {
    /// Sets them to -E C⁻¹ Eᵀ. `sums` is zero before and after.
    fn set_eliminated(&mut self, matrix: &Matrix, schur: &Schur, complete: bool, sums: &mut Lanes) {
        const PANEL: usize = PANEL_LANES * LANES;
        let (height, sums) = (self.rows.len(), sums.lanes());
        for (panel, values) in self.values.chunks_mut(PANEL * height).enumerate() {
            let (left, width) = (panel * PANEL, values.len() / height);
            schur.subtract(matrix, self.block, left..left + width, complete, sums);
            let lanes = width.div_ceil(LANES);
            for (i, &row) in self.rows.iter().enumerate() {
                let sum = &mut sums[row as usize * lanes..][..lanes];
                for (j, &value) in sum.as_flattened()[..width].iter().enumerate() {
                    values[j * height + i] = value;
                }
                sum.fill([0.0; LANES]);
            }
        }
    }

    /// Adds B and the shift.
    fn add_own(&mut self, matrix: &Matrix, shift: &[f64], complete: bool) {
        let Self { block, rows, ref mut values } = *self;
        let height = rows.len();
        matrix.visit_diagonal(block, |i, j, value| values[j * height + i] += value);
        for (j, shift) in shift[matrix.span(block)].iter().enumerate() {
            values[j * height + j] += shift;
        }
        let mut top = 0;
        for &link in matrix.links[block].iter().filter(|_| complete) {
            let row = matrix.starts[link.row as usize] - matrix.first_reduced();
            while rows[top] as usize != row {
                top += 1;
            }
            matrix.visit_link(block, link, |i, j, value| values[j * height + top + i] += value);
        }
    }
}
