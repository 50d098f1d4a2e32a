//! The entries of a matrix's inverse at the places where its Cholesky factor has entries
//! (Takahashi, Fagan and Chen, 1973). They cost about as much as the factorisation.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::sparse::linalg::cholesky::supernodal::SupernodalLltRef;
use faer::{Accum, Mat, MatMut, MatRef, Par};

pub(super) struct SelectedInverse<'a> {
    factor: SupernodalLltRef<'a, u32, f64>,
    /// Laid out as the factor's.
    values: Vec<f64>,
}

pub(super) fn product(a: MatRef<f64>, b: MatRef<f64>, scale: f64) -> Mat<f64> {
    let mut product = Mat::zeros(a.nrows(), b.ncols());
    matmul(&mut product, Accum::Replace, a, b, scale, Par::Seq);
    product
}

impl<'a> SelectedInverse<'a> {
    pub(super) fn new(factor: SupernodalLltRef<'a, u32, f64>) -> Self {
        let symbolic = factor.symbolic();
        let mut inverse = Self { factor, values: vec![0.0; symbolic.len_val()] };
        for index in (0..symbolic.n_supernodes()).rev() {
            let node = factor.supernode(index);
            let (height, width) = node.val().shape();
            let (top, bottom) = node.val().split_at_row(width);
            let mut root = Mat::zeros(width, width);
            invert_lower_triangular(root.as_mut(), top, Par::Seq);
            let coupling = product(bottom, root.as_ref(), 1.0);
            let (own, below) =
                eliminated(root.as_ref(), coupling.as_ref(), inverse.at(node.pattern()));

            let values = &mut inverse.values[symbolic.col_ptr_for_val()[index] as usize..];
            let values =
                MatMut::from_column_major_slice_mut(&mut values[..height * width], height, width);
            let (mut top, mut bottom) = values.split_at_row_mut(width);
            top.copy_from(own);
            bottom.copy_from(below);
        }
        inverse
    }

    /// The inverse at these rows and columns, which are in order and all meet in the factor.
    pub(super) fn at(&self, rows: &[u32]) -> Mat<f64> {
        let symbolic = self.factor.symbolic();
        let mut entries = Mat::zeros(rows.len(), rows.len());
        let mut first = 0;
        while first < rows.len() {
            let index = symbolic.supernode_end().partition_point(|&end| end <= rows[first]);
            let node = self.factor.supernode(index);
            let (height, width) = node.val().shape();
            let place = |&row: &u32| match row as usize - node.start() {
                within if within < width => within,
                _ => width + node.pattern().partition_point(|&other| other < row),
            };
            let places: Vec<usize> = rows[first..].iter().map(place).collect();
            let values = &self.values[symbolic.col_ptr_for_val()[index] as usize..];
            let inside = places.partition_point(|&place| place < width);
            for j in 0..inside {
                for i in j..places.len() {
                    let value = values[places[j] * height + places[i]];
                    entries[(first + i, first + j)] = value;
                    entries[(first + j, first + i)] = value;
                }
            }
            first += inside;
        }
        entries
    }
}

/// One step of the recurrence. For a block with pivot C = L Lᵀ and column E, it takes L⁻¹, E C⁻¹
/// and the inverse among the rows of E, and gives the inverse at the places of C and of E.
pub(super) fn eliminated(
    root: MatRef<f64>,
    coupling: MatRef<f64>,
    later: Mat<f64>,
) -> (Mat<f64>, Mat<f64>) {
    let below = product(later.as_ref(), coupling, -1.0);
    let mut own = product(root.transpose(), root, 1.0);
    matmul(&mut own, Accum::Add, coupling.transpose(), &below, -1.0, Par::Seq);
    (own, below)
}
