//! Each mistake is pointed at and explained.

use residua::Formula;

use crate::{mistake, value};

#[test]
fn the_place_and_the_cause_are_named() {
    let columns = ["time", "signal", "mass (kg)", "twice", "twice"];
    for (text, place, cause) in [
        ("signal ~ a*exq(time)", "exq", "did you mean `exp`?"),
        ("signal ~ a*np.sqrt(time)", "np.sqrt", "did you mean `sqrt`?"),
        ("signal ~ a*log2(time)", "log2", "log(x)/log(2)"),
        ("signal ~ a(time + 1)", "a", "`a*(...)`"),
        ("singal ~ a*time", "singal", "did you mean `signal`?"),
        ("signal ~ a*tine", "tine", "did you mean `time`?"),
        ("signal ~ a*mass", "mass", "did you mean `mass (kg)`?"),
        ("signal ~ a*time + `mass (g)`", "`mass (g)`", "not a column"),
        ("signal ~ a*x", "a*x", "uses no column. The columns are: time, signal, `mass (kg)`"),
        ("signal/a ~ b*time", "a", "not a column"),
        ("1 ~ a*time", "1", "left side uses no column"),
        ("signal ~ time", "time", "no parameter"),
        ("signal ~ a*twice", "twice", "columns 4 (`twice`) and 5"),
        ("signal ~ TIME*Time", "Time", "but for case"),
        ("signal = a*time", "=", "write `~`"),
        ("a*time", "", "needs the response"),
        ("signal ~ a ~ time", "~", "only one"),
        ("signal ~ 2time", "time", "operator is missing"),
        ("signal ~ a*sin time", "time", "needs parentheses"),
        ("signal ~ a*(time", "(", "never closed"),
        ("signal ~ a*time)", ")", "closes nothing"),
        ("signal ~ a*time +", "", "ends where"),
        ("signal ~ a*/time", "/", "is due before"),
        ("signal ~ a*min(time)", "min(time)", "takes 2 arguments, not 1"),
        ("signal ~ 0,5*time", ",", "with a point"),
        ("signal ~ 1.2.3*time", "1.2.3", "not a number"),
        ("signal ~ 1e999*time", "1e999", "too large"),
        ("signal ~ a*time²", "²", "x^2"),
        ("signal ~ a*`time", "`", "never closed"),
    ] {
        let error = mistake(text, &columns);
        assert_eq!(&text[error.span.clone()], place, "{error}");
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn the_caret_stands_under_the_place() {
    let drawn = mistake("温度 ~\tτ*exq(x)", &[]).to_string();
    assert_eq!(Vec::from_iter(drawn.lines().skip(1)), ["  温度 ~ τ*exq(x)", "           ^^^"]);

    let long = format!("y ~ {0}$ {0}1", "x + ".repeat(500));
    let drawn = mistake(&long, &[]).to_string();
    let lines = Vec::from_iter(drawn.lines());
    assert_eq!(lines[1].find('$'), lines[2].find('^'));
    assert!(lines[1].len() < 100);
}

#[test]
fn formulas_work_up_to_the_limits_and_are_refused_past_them() {
    let nested = |opening: &str, closing: &str, depth| {
        format!("{}x{}", opening.repeat(depth), closing.repeat(depth))
    };
    for (opening, closing) in [("(", ")"), ("abs(", ")"), ("+", ""), ("1^", "")] {
        assert_eq!(value(&nested(opening, closing, Formula::MAX_DEPTH - 1), 1.0), 1.0);
        let deep = format!("y ~ {}", nested(opening, closing, 9000));
        assert!(mistake(&deep, &[]).message.contains("nested too deeply"));
    }

    let terms = Formula::MAX_LENGTH / 2 - 20;
    assert_eq!(value(&vec!["x"; terms].join("+"), 1.0), terms as f64);
    let long = format!("y ~ {}", vec!["x"; terms + 20].join("+"));
    assert!(mistake(&long, &[]).message.contains("the limit is 50000"));

    let terms = Vec::from_iter((0..=Formula::MAX_PARAMETERS).map(|k| format!("b{k}*x")));
    let wide = format!("y ~ {}", terms.join("+"));
    assert!(mistake(&wide, &["x", "y"]).message.contains("501 parameters"));
}
