//! `Linear`, refinement included, against faer's QR solve, which needs the feature `sparse`.

use std::rc::Rc;

use nalgebra::{DMatrix, DVector};
use residua::Linear;

use crate::contest::{Case, Contest, Entrant, Fallible};
use crate::curves::normal;
use crate::peers::digits;

pub fn cases() -> Vec<Case> {
    let shapes = [(100, 5), (10_000, 20), (1_000_000, 20), (5000, 500)];
    let group = |(group, spread): (&'static str, f64)| {
        shapes.map(|(rows, columns)| {
            Case::new(group, format!("{rows} x {columns}"), move || contest(rows, columns, spread))
        })
    };
    [("linear", 1e3), ("linear-ill", 1e-6)].into_iter().flat_map(group).collect()
}

/// The columns share one vector, and differ from it by `spread` times its size. y lies in their
/// span, so that the answer is known.
fn contest(rows: usize, columns: usize, spread: f64) -> Fallible<Contest> {
    let mut random = fastrand::Rng::with_seed(1);
    let shared: Vec<f64> = (0..rows).map(|_| normal(&mut random)).collect();
    let design = DMatrix::from_fn(rows, columns, |i, _| shared[i] + spread * normal(&mut random));
    let truth = DVector::from_fn(columns, |_, _| 1.0 + random.f64());
    let y: Vec<f64> = (&design * &truth).data.into();
    let data = Rc::new((design, y));
    let note = |params: &[f64]| format!("{:4.1} digits", digits(params, truth.as_slice()));

    #[cfg(feature = "sparse")]
    let peer = {
        use faer::linalg::solvers::SolveLstsq;
        let data = data.clone();
        let solve = move || {
            let design = faer::MatRef::from_column_major_slice(data.0.as_slice(), rows, columns);
            design.qr().solve_lstsq(faer::MatRef::from_column_major_slice(&data.1, rows, 1))
        };
        Some(Entrant::new("faer", note(&solve().col_as_slice(0)[..columns]), solve))
    };
    #[cfg(not(feature = "sparse"))]
    let peer = None;

    let solve = move || Linear::new(&data.0, &data.1).solve();
    let ours = Entrant::new("residua", note(solve()?.params()), solve);
    Ok(std::iter::once(ours).chain(peer).collect())
}
