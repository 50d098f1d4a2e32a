//! The vector loops against plain arithmetic, on every instruction set of this processor.

use fearless_simd::{Level, dispatch};

use super::execute::execute_with;
use crate::expr::{Expr, ExprGraph, Program, Uniforms};
use crate::simd::RowBlock;
use crate::simd::fold_with;

const SPECIAL: [f64; 22] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    -2.0,
    3.0,
    5e-324,
    -5e-324,
    1e-310,
    709.7,
    709.8,
    -708.5,
    -745.0,
    -745.2,
    1e22,
    f64::MAX,
    f64::MIN,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

fn levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(best.as_avx2().map(Level::Avx2));
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

fn assert_close(
    name: &str,
    recorded: fn(Expr, Expr) -> Expr,
    std: fn(f64, f64) -> f64,
    rows: &[[f64; 2]],
) {
    let mut graph = ExprGraph::new();
    let outputs = graph.record(|| vec![recorded(Expr::input(0), Expr::input(1))]);
    let program = Program::compile(&graph, 2, &outputs.unwrap());
    let mut uniforms = Uniforms::new();
    program.prepare(&[], &mut uniforms);
    let mut block = RowBlock::new();
    block.reshape(rows.len(), program.registers());
    for input in 0..2 {
        let column: Vec<f64> = rows.iter().map(|row| row[input]).collect();
        block.load(program.input_column(input), &column);
    }
    for level in levels() {
        dispatch!(level, simd => execute_with(simd, &program, &uniforms, &mut block));
        for (&got, &[x, y]) in block.column(0).iter().zip(rows) {
            let want = std(x, y);
            let allowed = if want == 0.0 || want.is_infinite() { 0 } else { 2 };
            let close = got.to_bits().abs_diff(want.to_bits()) <= allowed;
            let both_nan = got.is_nan() && want.is_nan();
            assert!(
                close || both_nan,
                "{name}({x:e}, {y:e}) = {got:e}, not {want:e}, on {level:?}"
            );
        }
    }
}

/// Runs of arguments from one range each, so that the fast paths are taken, and then special
/// values, both alone in a vector and among ordinary ones.
fn arguments() -> Vec<[f64; 2]> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut rows = Vec::new();
    for size in [1e-300, 1e-9, 0.1, 1.0, 3.0, 40.0, 760.0, 1.4e6, 1e15, 1e300] {
        for (centre, exponent) in [(0.0, 3.0), (0.5, 1.0), (0.5, 30.0), (0.5, 3000.0)] {
            let mut draw =
                || [size * (rng.f64() - 0.5 + centre) * 2.0, exponent * (rng.f64() - 0.5)];
            rows.extend((0..2000).map(|_| draw()));
        }
    }
    rows.extend((0..4000).map(|k| [f64::from(k * 37) * std::f64::consts::FRAC_PI_2, 1.5]));
    rows.extend((0..4000).map(|_| [1.0 + (rng.f64() - 0.5) * 1e-3, 1e6 * rng.f64()]));
    for x in SPECIAL {
        for y in SPECIAL {
            rows.extend([[x, y]; 9]);
            rows.extend([[1.5, 0.3]; 7]);
        }
    }
    rows
}

#[test]
fn vector_functions_are_within_2_ulp_of_std() {
    let rows = arguments();
    macro_rules! check {
        ($($name:ident)*) => {$(
            assert_close(stringify!($name), |x, _| x.$name(), |x, _| x.$name(), &rows);
        )*};
    }
    check!(exp ln sin cos atan sqrt abs signum floor tan tanh sinh cosh log2 log10 exp2 exp_m1 ln_1p);
    assert_close("pow", |x, y| x.pow(y), f64::powf, &rows);
    assert_close("atan2", |x, y| x.atan2(y), f64::atan2, &rows);
    assert_close("quotient", |x, y| x / y, |x, y| x / y, &rows);
    assert_close("fused", |x, y| x * y - x, |x, y| x * y - x, &rows);
    // The logarithm that comes with a power.
    let with_power =
        |x: Expr, y: Expr| crate::select(x.pow(y).less_than(f64::NEG_INFINITY), 0.0, x.ln());
    assert_close("ln", with_power, |x, _| x.ln(), &rows);
}

#[test]
fn a_triangle_has_the_products_of_the_rows_folded_into_it() {
    let mut random = fastrand::Rng::with_seed(1);
    for (level, width) in levels().into_iter().flat_map(|level| (1..42).map(move |n| (level, n))) {
        let (mut triangle, mut products) = (vec![0.0; width * width], vec![0.0; width * width]);
        let mut block = RowBlock::new();
        for rows in [5, 61, 128] {
            block.reshape(rows, width);
            for j in 0..width {
                // Nearly parallel columns, and one of zeros, whose reflection is skipped.
                let entry = |_| f64::from(j != 6) * (1.0 + 0.01 * random.f64());
                block.load(j, &Vec::from_iter((0..rows).map(entry)));
            }
            for (k, product) in products.iter_mut().enumerate() {
                let pairs = block.column(k / width).iter().zip(block.column(k % width));
                *product += pairs.map(|(a, b)| a * b).sum::<f64>();
            }
            dispatch!(level, simd => fold_with(simd, &mut block, width, &mut triangle));
        }
        for (k, want) in products.iter().enumerate() {
            let got: f64 = triangle.chunks(width).map(|row| row[k / width] * row[k % width]).sum();
            assert!((got - want).abs() < 1e-11, "{got} for {want}: {width} wide, on {level:?}");
        }
    }
}
