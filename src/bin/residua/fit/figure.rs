//! `--plot`: what goes into the picture.

use std::borrow::Cow;

use residua::{Error, Fit, Rounded};

use super::data::Group;
use super::job::{Job, LEVEL, Outcome};
use super::report::estimate;
use crate::plot::{Axis, CurvePoint, Figure, Series, extent};

/// With one predictor, the data and the curve against it. With several, observed against fitted.
pub fn of<'a>(job: &Job<'a>, fits: &[(&Outcome, &[f64])]) -> Result<Figure<'a>, Error> {
    let (data, response) = (job.data, job.response_name());
    let mut series = fits
        .iter()
        .map(|(outcome, params)| points(job, outcome, params))
        .collect::<Result<Vec<_>, _>>()?;
    let x = series.iter().flat_map(|series| series.x.iter().copied());
    let (x_label, y_label, x_axis) = match data.roles.predictors[..] {
        [position] => (data.names[position].clone(), response.to_owned(), Axis::fitting(x, true)),
        _ => {
            (format!("fitted {response}"), format!("observed {response}"), Axis::fitting(x, false))
        }
    };
    for (series, (outcome, params)) in series.iter_mut().zip(fits) {
        series.curve = curve(job, outcome, params, &series.x, &x_axis)?;
    }
    let bars = series.iter().flat_map(|series| {
        let errors = series.x.iter().zip(series.x_errors.unwrap_or_default());
        errors.flat_map(|(x, error)| [x - error, x + error])
    });
    let x_axis = x_axis.widened(bars);
    let captions = match fits {
        [(outcome, _)] => captions(job, outcome),
        _ => Vec::new(),
    };
    let residual_label = if has_scaled_residuals(job) { "residual / sigma" } else { "residual" };
    let is_limit = matches!(fits, [(outcome, _)] if outcome.fit.is_err());
    let title = format!("{}{}", if is_limit { "NOT CONVERGED: " } else { "" }, job.formula);
    let residual_label = residual_label.to_owned();
    Ok(Figure { title, x_label, y_label, residual_label, x_axis, series, captions })
}

fn captions(job: &Job, outcome: &Outcome) -> Vec<String> {
    let caption = |(j, name): (usize, &&str)| match (&outcome.fit, outcome.limit()) {
        (Ok(fit), _) => Some(format!("{name} = {}", estimate(fit, j))),
        (_, limit) => {
            let (limit, error) = (limit?, limit?.std_errors[j]);
            let shown =
                error.map_or(String::new(), |error| format!(" ± {}", Rounded::to_digits(error, 3)));
            let estimate = format!("= {}{shown}", Rounded::to_error(limit.params[j], error));
            Some(format!(
                "{name} {}",
                limit.departure(j).map_or(estimate, |departure| departure.to_string())
            ))
        }
    };
    job.data.formula.parameters().iter().enumerate().filter_map(caption).collect()
}

fn points<'a>(job: &Job<'a>, outcome: &Outcome, params: &[f64]) -> Result<Series<'a>, Error> {
    let Group { label, rows } = outcome.group;
    let (data, y) = (job.data, job.data.y(rows));
    let fitted = job.model.predict(data.x(rows), params)?;
    let y_errors = data.weighting(rows).map(|column| match job.args.sigma {
        Some(_) => Cow::Borrowed(column),
        // Weights have no unit, so the scatter about the curve sets the size of the bars.
        None => {
            let variance = outcome
                .fit
                .as_ref()
                .ok()
                .and_then(Fit::reduced_chi_square)
                .filter(|_| !job.args.absolute_sigma);
            column.iter().map(|weight| (variance.unwrap_or(1.0) / weight).sqrt()).collect()
        }
    });
    // In place, since a large table leaves no room for spare columns.
    let (x, mut residuals) = match data.x(rows)[..] {
        [x] => (x.into(), fitted),
        _ => (fitted.clone().into(), fitted),
    };
    let sigma = y_errors.as_deref().filter(|_| has_scaled_residuals(job));
    for (k, residual) in residuals.iter_mut().enumerate() {
        // A row of weight 0 has no scaled residual. A zero would show it as fitted perfectly.
        let scale = sigma.map_or(1.0, |sigma| sigma[k]);
        *residual = if scale.is_finite() { (y[k] - *residual) / scale } else { f64::NAN };
    }
    let label = match label.as_ref().zip(data.roles.by) {
        Some((label, by)) if label.parse::<f64>().is_ok() => format!("{} {label}", data.names[by]),
        Some((label, _)) => label.clone(),
        None => "data".to_owned(),
    };
    let label = if outcome.fit.is_ok() || data.roles.by.is_none() {
        label
    } else {
        label + " (not converged)"
    };
    Ok(Series { label, x, y, x_errors: data.x_sigma(rows), y_errors, residuals, curve: Vec::new() })
}

/// With errors in x, y's sigma is only a part of a residual's, and no scale for it.
fn has_scaled_residuals(job: &Job) -> bool {
    job.data.roles.weighting.is_some() && job.data.roles.x_sigma.is_none()
}

fn curve(
    job: &Job,
    outcome: &Outcome,
    params: &[f64],
    x: &[f64],
    axis: &Axis,
) -> Result<Vec<CurvePoint>, Error> {
    let Some((from, to)) = extent(x.iter().copied()) else {
        return Ok(Vec::new());
    };
    // Finer than the data, so that an oscillation which they resolve is not aliased.
    let grid = axis.spread(from, to, (4 * x.len()).clamp(400, 4000));
    let bare = |values: &[f64]| {
        grid.iter().zip(values).map(|(&x, &y)| CurvePoint { x, y, band: [f64::NAN; 2] }).collect()
    };
    let fit = match &outcome.fit {
        _ if job.data.roles.predictors.len() > 1 => return Ok(bare(&grid)),
        Err(_) => return Ok(bare(&job.model.predict(&grid, params)?)),
        Ok(fit) => fit,
    };
    let band = job.model.confidence_band(fit, &grid, LEVEL)?;
    let points = grid.into_iter().zip(band);
    Ok(points
        .map(|(x, at)| CurvePoint { x, y: at.value, band: at.interval.unwrap_or([f64::NAN; 2]) })
        .collect())
}
