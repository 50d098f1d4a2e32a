//! The search, on models that it has no table for.

use residua::{Expr, Model, Pow, Problem, Search, select};

use crate::support::{DECAY, assert_digits, decay, decay_data, grid, normal};

struct Case {
    name: &'static str,
    model: Model,
    truth: Vec<f64>,
    x: Vec<f64>,
}

fn case<const N: usize>(
    name: &'static str,
    x: Vec<f64>,
    truth: [f64; N],
    function: fn(Expr, [Expr; N]) -> Expr,
) -> Case {
    Case { name, model: Model::new(function), truth: truth.to_vec(), x }
}

fn peak(x: Expr, a: Expr, m: Expr, s: Expr) -> Expr {
    a * (-(x - m).powi(2) / (2.0 * s * s)).exp()
}

#[rustfmt::skip]
fn cases() -> Vec<Case> {
    let decades = |count, from, to| grid(count, from, to).iter().map(|e| 10f64.powf(*e)).collect::<Vec<_>>();
    vec![
        case("Gompertz", grid(40, 1950.0, 2020.0), [5e6, 0.12, 1980.0], |x, [a, k, m]| a * (-(-k * (x - m)).exp()).exp()),
        case("Hill", decades(24, -10.0, -5.0), [5.0, 95.0, 3e-8, 1.4], |x, [lo, hi, c, h]| lo + (hi - lo) / (1.0 + (c / x).pow(h))),
        case("Hill by powers", decades(24, -1.0, 4.0), [2.0, 70.0, 2.5], |x, [v, k, n]| v * x.pow(n) / (k.pow(n) + x.pow(n))),
        case("log dose", grid(24, -10.0, -4.0), [1.0, 9.0, -7.2, -0.9], |x, [lo, hi, m, h]| lo + (hi - lo) / (1.0 + 10.0.pow((m - x) * h))),
        case("Arrhenius", grid(20, 280.0, 380.0), [2e9, 5.2e4], |x, [a, e]| a * (-e / (8.314 * x)).exp()),
        case("Planck", grid(60, 2e-7, 3e-6), [1e-18, 5200.0], |x, [a, t]| a / x.powi(5) / ((0.0144 / (x * t)).exp() - 1.0)),
        case("Antoine", grid(25, 270.0, 400.0), [11.7, 3816.0, -46.0], |x, [a, b, c]| (a - b / (x + c)).exp()),
        case("stretched", grid(50, 0.0, 2e-3), [4.0, 3e-4, 0.6], |x, [a, t, p]| a * (-(x / t).pow(p)).exp()),
        case("damped wave", grid(200, 0.0, 1e-3), [2.0, 2e3, 9e4, 1.0, 0.3], |x, [a, k, w, p, c]| a * (-k * x).exp() * (w * x + p).cos() + c),
        case("period", grid(120, 2000.0, 2020.0), [3.0, 1.7, 2003.1], |x, [a, t, m]| a * (std::f64::consts::TAU * (x - m) / t).sin()),
        case("two tones", grid(200, 0.0, 10.0), [2.0, 7.0, 0.5, 1.0, 23.0, -2.0], |x, [a, w, p, b, v, q]| a * (w * x + p).sin() + b * (v * x + q).sin()),
        case("chirp", grid(200, 0.0, 4.0), [1.5, 3.0, 1.2], |x, [a, w, r]| a * (w * x + r * x * x).sin()),
        case("resonance", grid(80, 9e6, 11e6), [1e13, 1.01e7, 1e5], |x, [a, w, g]| a / ((w * w - x * x).powi(2) + (g * x).powi(2)).sqrt()),
        case("dip", grid(150, 400.0, 700.0), [-3.0, 589.0, 2.5, 10.0, 0.01], |x, [a, m, w, c, d]| a / (1.0 + ((x - m) / w).powi(2)) + c + d * x),
        case("three peaks", grid(200, 0.0, 100.0), [5.0, 20.0, 3.0, 2.0, 45.0, 6.0, 8.0, 80.0, 1.5], |x, [a, m, s, b, n, t, c, o, u]| peak(x, a, m, s) + peak(x, b, n, t) + peak(x, c, o, u)),
        case("lognormal", decades(50, 0.0, 4.0), [900.0, 4.5, 0.6], |x, [a, m, s]| peak(x.ln(), a, m, s) / x),
        case("edge", grid(60, -5e-6, 5e-6), [2.0, 1e-6, 4e-7, 7.0], |x, [a, m, w, c]| a * ((x - m) / w).erf() + c),
        case("absorption", grid(30, 0.0, 48.0), [9.0, 1.2, 0.1], |x, [d, a, e]| d * a / (a - e) * ((-e * x).exp() - (-a * x).exp())),
        case("inhibition", grid(30, 0.1, 200.0), [10.0, 8.0, 60.0], |x, [v, k, i]| v * x / (k + x + x * x / i)),
        case("broken stick", grid(50, 100.0, 200.0), [1.0, 0.1, 0.4, 163.0], |x, [a, b, c, t]| a + b * x + c * (x - t).max(0.0)),
        case("delay", grid(60, 0.0, 30.0), [5.0, 0.3, 7.2], |x, [a, k, t]| select(x.less_than(t), 0.0, a * (1.0 - (-k * (x - t)).exp()))),
        case("critical", grid(40, 100.0, 290.0), [3.0, 293.0, 0.35], |x, [a, t, p]| a * (1.0 - x / t).pow(p)),
        case("geometric", grid(30, 0.0, 60.0), [100.0, 1.05, 400.0], |x, [a, r, c]| a * r.pow(x) + c),
        case("Richards", grid(60, 0.0, 100.0), [50.0, 0.2, 40.0, 2.5], |x, [a, k, m, v]| a / (1.0 + v * (-k * (x - m)).exp()).pow(1.0 / v)),
        case("gamma", grid(50, 0.5, 40.0), [0.7, 3.0, 3.5], |x, [a, p, t]| a * x.pow(p) * (-x / t).exp()),
        case("catenary", grid(30, -40.0, 90.0), [55.0, 20.0, -30.0], |x, [a, m, c]| a * ((x - m) / a).cosh() + c),
        case("needle", grid(20_000, 0.0, 1e3), [6.0, 617.3, 0.4, 2.0], |x, [a, m, s, c]| peak(x, a, m, s) + c),
        case("long wave", grid(10_000, 0.0, 100.0), [1.0, 11.0, 0.4, 5.0], |x, [a, w, p, c]| a * (w * x + p).sin() + c),
    ]
}

fn seeds() -> u64 {
    std::env::var("RESIDUA_SEEDS").map_or(2, |seeds| seeds.parse().unwrap())
}

fn noisy(case: &Case, seed: u64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let curve = case.model.predict(&case.x, &case.truth).unwrap();
    let spread = curve.iter().copied().fold(f64::MIN, f64::max)
        - curve.iter().copied().fold(f64::MAX, f64::min);
    curve.iter().map(|y| y + 0.01 * spread * normal(&mut rng)).collect()
}

#[test]
fn with_no_start_a_fit_is_as_good_as_from_the_truth() {
    let mut misses = Vec::new();

    for case in cases() {
        for seed in 0..seeds() {
            let y = noisy(&case, seed);
            let Ok(want) = case.model.fit(&case.x, &y).start(&case.truth).local().solve() else {
                continue;
            };
            match case.model.fit(&case.x, &y).solve() {
                Ok(fit) if fit.rss() <= want.rss() * (1.0 + 1e-6) => {
                    assert_eq!(fit.search(), Search::FoundStart)
                }
                other => misses.push(format!(
                    "{} {seed}: {:?}",
                    case.name,
                    other.map(|fit| (fit.rss() / want.rss(), fit.params().to_vec()))
                )),
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn of_equal_minima_the_plain_one_is_given() {
    for seed in 0..10 {
        let wave = case(
            "",
            grid(50, 0.0, 12.0),
            [2.0, 1.0 + seed as f64, seed as f64 * 0.6 - 2.8, 1.0],
            |x, [a, w, p, c]| a * (w * x + p).sin() + c,
        );
        let bump =
            case("", grid(50, -9.0, 0.0), [-3.0, -4.0, 0.5], |x, [a, m, s]| peak(x, a / s, m, s));
        for case in [wave, bump] {
            let fit = case.model.fit(&case.x, &noisy(&case, seed)).solve().unwrap();
            assert!(
                fit.params().iter().zip(&case.truth).all(|(got, want)| (got - want).abs() < 0.1),
                "{fit}"
            );
        }
    }
}

#[test]
fn the_starts_own_minimum_is_kept_unless_another_is_significantly_lower() {
    let wave = case("", grid(51, 0.0, 10.0), [2.0, 3.0], |x, [a, w]| a * (w * x).sin());
    let y = noisy(&wave, 0);
    let from = |w: f64| wave.model.fit(&wave.x, &y).start([2.0, w]);
    assert_eq!(from(3.05).solve().unwrap().search(), Search::NotRun);

    let alias = 3.0 + std::f64::consts::TAU / 0.2;
    let kept = from(alias).search().solve().unwrap();
    assert!(kept.search() == Search::KeptStart && (kept.params()[1] - alias).abs() < 0.01);

    let (local, rescued) = (from(5.0).local().solve().unwrap(), from(5.0).solve().unwrap());
    assert_eq!(
        (local.search(), rescued.search()),
        (Search::NotRun, Search::FoundLower { start_cost: local.rss() })
    );
    assert_digits(rescued.params(), &wave.truth, 1.5);
}

#[test]
fn patterned_residuals_call_the_search_in_any_order_of_rows() {
    let mut pair =
        case("", grid(100, 0.0, 20.0), [9.0, 5.0, 1.0, 2.0, 15.0, 0.7], |x, [a, m, s, b, n, t]| {
            peak(x, a, m, s) + peak(x, b, n, t)
        });
    for _ in 0..2 {
        let y = noisy(&pair, 0);
        let fit =
            pair.model.fit(&pair.x, &y).start([9.0, 5.0, 1.0, 1.0, 6.0, 0.5]).solve().unwrap();
        assert_digits(fit.params(), &pair.truth, 1.0);
        fastrand::Rng::with_seed(0).shuffle(&mut pair.x);
    }
}

#[test]
fn good_fits_are_not_searched() {
    let model = decay();
    let is_searched = |&seed: &u64| {
        let (x, y) = decay_data(10 + seed as usize % 400, seed);
        model.fit(&x, &y).start(DECAY).solve().unwrap().search() != Search::NotRun
    };
    assert!((0..2000).filter(is_searched).count() <= 2);
}

#[test]
fn a_partial_start_is_completed_and_the_search_repeats_itself() {
    let (model, (x, y)) = (decay(), decay_data(30, 0));
    let blind = model.fit(&x, &y).solve().unwrap();
    assert_eq!(blind.params(), model.fit(&x, &y).solve().unwrap().params());
    for name in ["a", "k"] {
        assert_digits(
            model.fit(&x, &y).start_at(name, 2.0).solve().unwrap().params(),
            blind.params(),
            8.0,
        );
    }
}

#[test]
fn a_problem_is_searched_within_its_ranges() {
    let problem = || {
        Problem::new(|[a, b]| {
            [-13.0 + a + ((5.0 - b) * b - 2.0) * b, -29.0 + a + ((b + 1.0) * b - 14.0) * b]
        })
    };
    assert!(problem().start([0.5, -2.0]).solve().unwrap().rss() > 48.0);
    let ranged = || problem().search_range(0, -20.0..20.0).search_range(1, -20.0..20.0);
    for setup in [ranged(), ranged().start([0.5, -2.0]).search()] {
        assert_digits(setup.solve().unwrap().params(), &[5.0, 4.0], 12.0);
    }
}

#[test]
fn outliers_do_not_lead_a_robust_search_astray() {
    let mut misses = Vec::new();
    for (case, loss) in cases()
        .into_iter()
        .filter(|case| case.x.len() <= 200)
        .zip(crate::support::LOSSES.into_iter().cycle())
    {
        for seed in 0..seeds().div_ceil(2) {
            let mut y = noisy(&case, seed);
            let size = y.iter().fold(0.0, |most: f64, y| most.max(y.abs()));
            y.iter_mut().skip(3 + seed as usize % 11).step_by(14).for_each(|y| *y += 2.0 * size);
            let setup = || case.model.fit(&case.x, &y).loss(loss);
            let Ok(want) = setup().start(&case.truth).local().solve() else { continue };
            match setup().solve() {
                Ok(fit) if fit.loss().unwrap().1 < 1.3 * want.loss().unwrap().1 => {}
                other => misses.push(format!(
                    "{} {loss:?} {seed}: {:?}",
                    case.name,
                    other.map(|fit| fit.params().to_vec())
                )),
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}
