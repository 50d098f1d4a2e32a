//! Curves through `Model`, with default settings.

use std::hint::black_box;
use std::rc::Rc;

use residua::{Error, Fit, Formula, Loss, Model, solve_each};

use crate::contest::{Case, Contest, Entrant, Fallible};
use crate::curves::{self, Curve, Data};
use crate::peers::{self, Goal, Variant};

pub fn cases() -> Vec<Case> {
    let common = || curves::common().into_iter().map(|(curve, _)| curve).collect();
    let mut cases = Vec::new();
    let mut add = |group: &str, curves: Vec<Curve>, contest: fn(&Curve) -> Fallible<Contest>| {
        let case = |curve: Curve| Case::new(group, curve.name.clone(), move || contest(&curve));
        cases.extend(curves.into_iter().map(case));
    };
    add("curves-64", common(), |curve| plain(curve, 64));
    add("curves-1000", common(), |curve| plain(curve, 1000));
    add("curves-million", common(), |curve| plain(curve, 1_000_000));
    add("curves-building", common(), building);
    add("one-off-1000", common(), one_off);
    add("formula-1000", by_formula(), |curve| plain(curve, 1000));
    add("function-1000", curves::functions(), |curve| plain(curve, 1000));
    add("spectrum-1000", curves::spectra(), |curve| plain(curve, 1000));
    add("ill-1000", curves::ill_conditioned(), |curve| plain(curve, 1000));
    add("batch-100000", vec![curves::decay("exponential")], batch);
    add("search-100", common(), search);
    add("profile-100", common(), profile);
    cases.extend(options());
    cases
}

/// Several samples where they are small, so that no lucky start decides.
fn samples(curve: &Curve, rows: usize) -> impl Iterator<Item = Rc<Data>> {
    let count = if rows > 1000 { 1 } else { 8 };
    (1..=count).map(move |seed| Rc::new(curve.sample(rows, seed)))
}

fn fit(model: &Model, data: &Data) -> Result<Fit, Error> {
    model.fit(&data.x, &data.y).start(&data.start).solve()
}

fn plain(curve: &Curve, rows: usize) -> Fallible<Contest> {
    let model = (curve.model)();
    peers::contest(samples(curve, rows).map(|data| {
        let model = model.clone();
        (curve.by_hand(&data, Variant::Plain), move || fit(&model, &data))
    }))
}

fn building(curve: &Curve) -> Fallible<Contest> {
    let build = curve.model.clone();
    Ok(vec![Entrant::new("residua", String::new(), move || build())])
}

/// A fit that builds its model first.
fn one_off(curve: &Curve) -> Fallible<Contest> {
    peers::contest(samples(curve, 1000).map(|data| {
        let build = curve.model.clone();
        (curve.by_hand(&data, Variant::Plain), move || fit(&build(), &data))
    }))
}

fn by_formula() -> Vec<Curve> {
    let parsed = |(mut curve, text): (Curve, &'static str)| {
        curve.model = Rc::new(move || {
            let formula = Formula::parse(&format!("y ~ {text}")).expect("a valid formula");
            formula.resolve(&["x", "y"]).expect("a formula of x").model()
        });
        curve
    };
    curves::common().into_iter().map(parsed).collect()
}

/// One curve under each option. Time over evaluations shows what an option adds to a pass.
fn options() -> Vec<Case> {
    fn outliers(data: &mut Data) {
        data.y.iter_mut().step_by(20).for_each(|y| *y += 15.0 * data.noise);
    }
    fn bounded(highest_rate: f64, data: &mut Data) -> Variant {
        data.start[1] = data.start[1].min(0.9 * highest_rate);
        Variant::Bounded(vec![0.0; 3].into(), vec![10.0, highest_rate, 10.0].into())
    }
    type Prepare = fn(&mut Data) -> Variant;
    let options: [(&str, Prepare); 6] = [
        ("none", |_| Variant::Plain),
        ("weights", |data| {
            data.precision = Some(data.x.iter().map(|x| 1.0 + x).collect());
            Variant::Plain
        }),
        ("idle bounds", |data| bounded(10.0, data)),
        ("active bound", |data| bounded(0.65, data)),
        ("Huber", |data| {
            outliers(data);
            Variant::Huber(1.345 * data.noise)
        }),
        ("Cauchy", |data| {
            outliers(data);
            Variant::Cauchy(2.385 * data.noise)
        }),
    ];
    let case = |(name, prepare): (&str, Prepare)| {
        Case::new("option-1000", name, move || {
            let curve = curves::decay("");
            peers::contest(samples(&curve, 1000).map(|mut data| {
                let variant = prepare(Rc::make_mut(&mut data));
                (
                    curve.by_hand(&data, variant.clone()),
                    with_options((curve.model)(), data, variant),
                )
            }))
        })
    };
    options.into_iter().map(case).collect()
}

fn with_options(model: Model, data: Rc<Data>, variant: Variant) -> impl Fn() -> Result<Fit, Error> {
    let sigma: Option<Vec<f64>> =
        data.precision.as_ref().map(|all| all.iter().map(|p| p.recip()).collect());
    move || {
        let mut setup = model.fit(&data.x, &data.y).start(&data.start);
        if let Some(sigma) = &sigma {
            setup = setup.sigma(sigma);
        }
        match &variant {
            Variant::Plain => setup,
            Variant::Bounded(lower, upper) => {
                (0..lower.len()).fold(setup, |setup, j| setup.bound(j, lower[j]..=upper[j]))
            }
            Variant::Huber(scale) => setup.loss(Loss::Huber).loss_scale(*scale),
            Variant::Cauchy(scale) => setup.loss(Loss::Cauchy).loss_scale(*scale),
        }
        .solve()
    }
}

/// The peers' plain fits of `samples` from their starts, each to 9 digits.
fn plain_peers(
    curve: &Curve,
    samples: &[Rc<Data>],
) -> Fallible<impl Iterator<Item = Entrant> + use<>> {
    let problems: Vec<_> = samples.iter().map(|data| curve.by_hand(data, Variant::Plain)).collect();
    let goals = problems.iter().map(|problem| Ok(Goal::new(&problem.answer()?, 9.0)));
    let goals = goals.collect::<Fallible<_>>()?;
    Ok(peers::entrants(problems, goals))
}

/// The time for each of 100,000 fits of 64 rows. A peer's loop costs the same for each fit however
/// long it is, so it is timed on the first 200.
fn batch(curve: &Curve) -> Fallible<Contest> {
    let all: Vec<Data> = (0..100_000).map(|seed| curve.sample(64, seed)).collect();
    let first: Vec<_> = all[..200].iter().cloned().map(Rc::new).collect();
    let (model, count) = ((curve.model)(), all.len());
    let solve = move || solve_each(&all, |data| model.fit(&data.x, &data.y).start(&data.start));
    solve().into_iter().try_for_each(|fit| fit.map(drop))?;
    let ours = Entrant::new("residua", String::new(), solve).doing(count);
    Ok(std::iter::once(ours).chain(plain_peers(curve, &first)?).collect())
}

/// A fit with no start, against `levenberg-marquardt`'s from a good one.
fn search(curve: &Curve) -> Fallible<Contest> {
    let (model, samples): (_, Vec<_>) = ((curve.model)(), samples(curve, 100).collect());
    let peer = plain_peers(curve, &samples)?.filter(|peer| peer.name == "levenberg-marquardt");
    let mut found = 0;
    for data in &samples {
        let least = fit(&model, data)?.rss();
        found += usize::from(model.fit(&data.x, &data.y).solve()?.rss() < least * (1.0 + 1e-6));
    }
    let count = samples.len();
    let work = move || {
        samples.iter().for_each(|data| drop(black_box(model.fit(&data.x, &data.y).solve())))
    };
    let ours =
        Entrant::new("residua", format!("found {found} of {count} minima"), work).doing(count);
    Ok(std::iter::once(ours).chain(peer).collect())
}

/// 95% profile intervals of all parameters, which no peer computes.
fn profile(curve: &Curve) -> Fallible<Contest> {
    let (model, data) = ((curve.model)(), curve.sample(100, 1));
    let fit = fit(&model, &data)?;
    let work = move || model.fit(&data.x, &data.y).profile_intervals(&fit, 0.95);
    let ends = work()?.iter().flatten().flatten().count();
    Ok(vec![Entrant::new("residua", format!("{ends} ends"), work)])
}
