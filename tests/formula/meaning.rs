//! A formula means what mathematics says, and fits as its closure does.

use std::f64::consts::PI;

use residua::{Formula, Model};

use crate::value;

#[test]
fn operators_bind_as_in_mathematics() {
    for (expression, at_three) in [
        ("-x^2", -9.0),
        ("(-x)^2", 9.0),
        ("(-x)**3", -27.0),
        ("2^x^2", 512.0),
        ("2^-x*16", 2.0),
        ("x - 2 - 1", 0.0),
        ("36/x/2", 6.0),
        ("1 + 2*x", 7.0),
        ("x*-2 - -+1", -5.0),
        ("1.5e2*x + .5 + 2. + 25E-2", 452.75),
        ("2×x − 1", 5.0),
        ("`x`\n\t* pi", 3.0 * PI),
    ] {
        let got = value(expression, 3.0);
        assert!((got - at_three).abs() <= 1e-13 * at_three.abs(), "{expression} = {got}");
    }
}

#[test]
fn every_function_has_its_usual_value() {
    let x = 0.3_f64;
    for (expression, expected) in [
        ("exp(x)", x.exp()),
        ("log(x)", x.ln()),
        ("ln(x)", x.ln()),
        ("log10(x)", x.log10()),
        ("sqrt(x)", x.sqrt()),
        ("sin(x)", x.sin()),
        ("cos(x)", x.cos()),
        ("tan(x)", x.tan()),
        ("asin(x)", x.asin()),
        ("acos(x)", x.acos()),
        ("atan(x)", x.atan()),
        ("atan2(x, -2)", x.atan2(-2.0)),
        ("sinh(x)", x.sinh()),
        ("cosh(x)", x.cosh()),
        ("tanh(x)", x.tanh()),
        ("abs(-x)", x),
        ("min(x, 2)", x),
        ("max(x, 2)", 2.0),
        ("erf(x)", 0.328_626_759_459_127_4),
        ("erfc(x)", 0.671_373_240_540_872_6),
    ] {
        let got = value(expression, x);
        assert!((got / expected - 1.0).abs() < 1e-14, "{expression} = {got}");
    }
}

#[test]
fn a_formula_fits_to_the_same_bits_as_its_closure() {
    let x: Vec<f64> = (0..40).map(f64::from).collect();
    let y: Vec<f64> =
        x.iter().map(|x| 5.0 * (-0.2 * x).exp() + 1.0 + 0.01 * (x * x).sin()).collect();
    let formula: Formula = "y ~ a*exp(-k*x) + c".parse().unwrap();
    let [parsed, closure] = [
        formula.resolve(&["x", "y"]).unwrap().model(),
        Model::new(|x, [a, k, c]| a * (-k * x).exp() + c),
    ]
    .map(|model| model.fit(&x, &y).start([1.0, 1.0, 0.0]).solve().unwrap());
    assert_eq!(parsed.params(), closure.params());
    assert_eq!(parsed.std_errors(), closure.std_errors());
}

#[test]
fn the_left_side_is_any_expression_of_columns() {
    let formula = Formula::parse(" (signal - dark)/2 ~ a*t ").unwrap();
    let resolved = formula.resolve(&["t", "dark", "signal"]).unwrap();
    assert_eq!(formula.response_text(), "(signal - dark)/2");
    assert_eq!(resolved.response_columns(), [2, 1]);
    let columns: [&[f64]; 2] = [&[9.0, 5.0], &[1.0, 2.0]];
    assert_eq!(resolved.response().unwrap().predict(columns, &[]).unwrap(), [4.0, 1.5]);
}
