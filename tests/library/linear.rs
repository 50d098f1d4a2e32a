//! The linear case against its closed forms.

use residua::nalgebra::{DMatrix, DVector};
use residua::{Error, Linear, Model, Problem, Status};

use crate::support::{METHODS, assert_digits, errors, grid, normal};

fn random_problem(seed: u64) -> (DMatrix<f64>, DVector<f64>) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let columns = rng.usize(1..40);
    let rows = columns + rng.usize(5..700);
    (
        DMatrix::from_fn(rows, columns, |_, _| normal(&mut rng)),
        DVector::from_fn(rows, |_, _| normal(&mut rng)),
    )
}

#[test]
fn the_solution_is_the_closed_form_and_its_residual_is_orthogonal_to_the_columns() {
    for seed in 0..60 {
        let (x, y) = random_problem(seed);
        let linear = Linear::new(&x, &y);
        let fit = linear.solve().unwrap();
        let inverse = (x.transpose() * &x).try_inverse().unwrap();
        let textbook = &inverse * x.transpose() * &y;
        for solution in [fit.params().to_vec(), linear.closed_form().unwrap()] {
            assert!((DVector::from(solution) - &textbook).norm() < 1e-11 * textbook.norm());
        }
        let residual = &y - DVector::from(linear.fitted(&fit).unwrap());
        assert!((x.transpose() * &residual).norm() < 1e-14 * x.norm() * y.norm());
        assert_digits(&[fit.rss()], &[residual.norm_squared()], 12.0);
        let covariance = inverse * fit.rss() / (x.nrows() - x.ncols()) as f64;
        assert!((fit.covariance() - &covariance).norm() < 1e-10 * covariance.norm());
        assert_eq!(fit.iterations(), 1);
    }
}

#[test]
fn the_gradient_is_twice_the_normal_equations_defect() {
    for seed in 0..20 {
        let (x, y) = random_problem(seed);
        let b = DVector::from_fn(x.ncols(), |j, _| j as f64 - 2.0);
        let want = (x.transpose() * &x * &b - x.transpose() * &y) * 2.0;
        let got = DVector::from(Linear::new(&x, &y).gradient(b.as_slice()).unwrap());
        assert!((got - &want).norm() < 1e-13 * want.norm());
    }
}

#[test]
fn every_layout_of_the_matrix_gives_the_same_fit() {
    let (x, y) = random_problem(3);
    let (rows, columns) = x.shape();
    let (transposed, padded) = (x.transpose(), x.clone().insert_row(0, 9.0));
    let want = Linear::new(&x, &y).solve().unwrap();
    let view = padded.rows(1, rows);
    for linear in [
        Linear::from_columns(x.as_slice(), rows, columns, y.as_slice()),
        Linear::from_rows(transposed.as_slice(), rows, columns, &y),
        Linear::new(&view, &y),
    ] {
        assert_eq!(linear.solve().unwrap().params(), want.params());
    }
}

#[test]
fn a_line_matches_its_closed_form_in_one_iteration_every_way_in() {
    let mut rng = fastrand::Rng::with_seed(0);
    for method in METHODS.into_iter().cycle().take(60) {
        let x: Vec<f64> = (0..rng.usize(3..500)).map(|_| 5.0 + normal(&mut rng)).collect();
        let y: Vec<f64> = x.iter().map(|x| 20.0 - 3.0 * x + normal(&mut rng)).collect();
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let (x_mean, y_mean) = (mean(&x), mean(&y));
        let spread: f64 = x.iter().map(|x| (x - x_mean).powi(2)).sum();
        let slope =
            x.iter().zip(&y).map(|(x, y)| (x - x_mean) * (y - y_mean)).sum::<f64>() / spread;

        let start = [1e3 * normal(&mut rng), 1e-3 * normal(&mut rng)];
        let design: Vec<f64> = x.iter().flat_map(|&x| [1.0, x]).collect();
        let plain =
            |b: &[f64]| x.iter().zip(&y).map(|(x, y)| y - b[0] - b[1] * x).collect::<Vec<_>>();
        let fits = [
            Model::new(|x, [a, b]| a + b * x).fit(&x, &y).start(start).method(method).solve(),
            Linear::from_rows(&design, x.len(), 2, &y).method(method).solve(),
            Problem::new(|[a, b]| x.iter().zip(&y).map(move |(x, y)| y - (a + b * x)))
                .start(start)
                .method(method)
                .solve(),
            Problem::with_jacobian(2, plain, |_, j| {
                j.iter_mut().zip(&design).for_each(|(j, x)| *j = -x)
            })
            .method(method)
            .solve(),
        ];
        for fit in fits.map(Result::unwrap) {
            assert_digits(fit.params(), &[y_mean - slope * x_mean, slope], 9.0);
            assert_digits(
                &errors(&fit)[1..],
                &[(fit.rss() / (x.len() - 2) as f64 / spread).sqrt()],
                9.0,
            );
            assert_eq!(fit.iterations(), 1, "{method:?}");
        }
    }
}

#[test]
fn a_short_rank_gives_the_least_norm_on_scaled_columns() {
    for seed in 0..30 {
        let (x, y) = random_problem(seed);
        let count = x.ncols();
        if count < 3 {
            continue;
        }
        // One more column is a combination of the first two, in other units, and one is zero.
        let mut wide = x.clone().insert_columns(count, 2, 0.0);
        wide.set_column(count, &((x.column(0) - x.column(1) * 0.3) * 1e9));
        let (fit, full) =
            (Linear::new(&wide, &y).solve().unwrap(), Linear::new(&x, &y).solve().unwrap());
        assert_eq!((fit.rank(), fit.dof(), fit.params()[count + 1]), (count, full.dof(), 0.0));
        assert_digits(&[fit.rss()], &[full.rss()], 11.0);
        assert_digits(&errors(&fit)[2..count], &errors(&full)[2..], 9.0);
        for j in [0, 1, count, count + 1] {
            assert_eq!((fit.statuses()[j], fit.std_errors()[j]), (Status::Undetermined, None));
        }
        let along_null =
            |j: usize, share: f64| share * wide.column(j).norm_squared() * fit.params()[j];
        let terms = [along_null(0, 1.0), along_null(1, -0.3), along_null(count, -1e-9)];
        assert!(
            terms.iter().sum::<f64>().abs() < 1e-10 * terms.iter().map(|t| t.abs()).sum::<f64>()
        );
        assert_eq!(Linear::new(&wide, &y).closed_form(), Err(Error::SingularProducts));
    }
}

#[test]
fn dependence_is_found_beside_ill_conditioning_and_not_mistaken_for_it() {
    for rows in [30, 100_000] {
        let t: Vec<f64> =
            (0..rows).map(|i| 1.7e9 + f64::from(i) * 7200.0 / f64::from(rows)).collect();
        let y: Vec<f64> =
            grid(t.len(), -1.0, 1.0).iter().map(|u| u * u + (400.0 * u).sin() * 0.01).collect();
        let parabola =
            Model::new(|t, [a, b, c]| a + b * t + c * t * t).fit(&t, &y).solve().unwrap();
        assert_eq!(parabola.statuses(), [Status::Estimated; 3]);
        assert_digits(&parabola.params()[2..], &[3600f64.powi(-2)], 0.7);
        let twice =
            Model::new(|t, [a, b, c]| a + b * t + c * (t - 1.7e9)).fit(&t, &y).solve().unwrap();
        assert_eq!(twice.rank(), 2);
    }
}

#[test]
fn a_fixed_factor_makes_its_partner_linear() {
    let (x, y) = ([1.0, 2.0, 3.0], [5.0, 11.0, 21.0]);
    let fit = Model::new(|x, [a, p, c]| a * x.pow(p) + c).fit(&x, &y).fix(1, 2.0).solve().unwrap();
    assert_digits(fit.params(), &[2.0, 2.0, 3.0], 14.0);
    assert_eq!((fit.iterations(), fit.statuses()[1]), (1, Status::Fixed));
}
