//! Draws data and fitted curves above their residuals, as SVG.

mod axis;

use std::borrow::Cow;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use rustc_hash::FxHashSet;

pub use self::axis::{Axis, extent};
use crate::text::printable;

/// Plotters rounds coordinates to whole units, which makes curves jagged. So a pixel is ten units.
const PIXEL: i32 = 10;
const WIDTH: i32 = 900;
const HEIGHT: i32 = 600;
const TITLE_HEIGHT: i32 = 44;
const LEGEND_WIDTH: i32 = 220;
const LEGEND_CHARACTERS: usize = 30;
const RESIDUALS_HEIGHT: i32 = 180;
const FONT_SIZE: i32 = 13;
/// With more points than this, markers shrink, and error bars would only hide the data.
const FEW_POINTS: usize = 500;

const INK: RGBColor = RGBColor(40, 40, 40);
const GRID: RGBColor = RGBColor(232, 232, 232);
/// Okabe and Ito's colours, which colour-blind readers can tell apart, and five of Paul Tol's.
const PALETTE: [RGBColor; 12] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(136, 34, 85),
    RGBColor(153, 153, 51),
    RGBColor(51, 34, 136),
    RGBColor(68, 170, 153),
    RGBColor(170, 68, 153),
];
/// The most series that can be told apart.
pub const MAX_SERIES: usize = PALETTE.len();

pub struct Figure<'a> {
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    pub residual_label: String,
    pub x_axis: Axis,
    pub series: Vec<Series<'a>>,
    /// Lines of text below the legend.
    pub captions: Vec<String>,
}

pub struct Series<'a> {
    pub label: String,
    pub x: Cow<'a, [f64]>,
    pub y: &'a [f64],
    pub x_errors: Option<&'a [f64]>,
    pub y_errors: Option<Cow<'a, [f64]>>,
    pub residuals: Vec<f64>,
    pub curve: Vec<CurvePoint>,
}

/// A point of a curve, with the ends of its band. What does not exist is NaN.
#[derive(Clone, Copy)]
pub struct CurvePoint {
    pub x: f64,
    pub y: f64,
    pub band: [f64; 2],
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

impl Figure<'_> {
    pub fn to_svg(&self) -> Drawn<String> {
        let mut svg = String::new();
        let (width, height) = (WIDTH * PIXEL, HEIGHT * PIXEL);
        let size = (width as u32, height as u32);
        self.draw(&SVGBackend::with_string(&mut svg, size).into_drawing_area())?;
        let [drawn, shown] = [(width, height), (WIDTH, HEIGHT)]
            .map(|(width, height)| format!(r#"width="{width}" height="{height}""#));
        Ok(svg.replacen(&drawn, &shown, 1))
    }

    fn draw(&self, page: &Area) -> Drawn {
        page.fill(&WHITE)?;
        let (title, body) = page.split_vertically(TITLE_HEIGHT * PIXEL);
        let (panels, legend) = body.split_horizontally((WIDTH - LEGEND_WIDTH) * PIXEL);
        let (upper, lower) =
            panels.split_vertically((HEIGHT - TITLE_HEIGHT - RESIDUALS_HEIGHT) * PIXEL);

        let y_axis = self.y_axis();
        let residuals = self.series.iter().flat_map(|series| &series.residuals);
        let residual_axis = Axis::linear(residuals.flat_map(|&residual| [residual, -residual]));
        // Both panels take the same margin, so that they line up.
        let longest_label = y_axis.label_length(8).max(residual_axis.label_length(5));
        let left = 40 + 8 * longest_label as i32;
        write(&title, &shortened(&self.title, 90), (left, 26), FONT_SIZE + 3)?;

        let mut chart = self.panel(&upper, y_axis, &self.y_label, left, false)?;
        for (series, &colour) in self.series.iter().zip(&PALETTE) {
            draw_band(&mut chart, &series.curve, self.curve_colour(colour))?;
            self.draw_error_bars(&mut chart, series, colour)?;
            self.draw_points(&mut chart, &series.x, series.y, colour)?;
        }
        for (series, &colour) in self.series.iter().zip(&PALETTE) {
            draw_curve(&mut chart, &series.curve, self.curve_colour(colour))?;
        }

        let mut chart = self.panel(&lower, residual_axis, &self.residual_label, left, true)?;
        for (series, &colour) in self.series.iter().zip(&PALETTE) {
            self.draw_points(&mut chart, &series.x, &series.residuals, colour)?;
        }
        let zero = [(f64::NEG_INFINITY, 0.0), (f64::INFINITY, 0.0)];
        chart.draw_series([PathElement::new(zero, stroke(INK, 0.8))])?;

        self.draw_legend(&legend)?;
        page.present()
    }

    fn y_axis(&self) -> Axis {
        let series = self.series.iter();
        let data = series.clone().flat_map(|series| series.y).copied();
        let curves = series.clone().flat_map(|series| &series.curve);
        let bars = series.filter(|_| self.has_few_points()).flat_map(|series| {
            let errors = series.y.iter().zip(series.y_errors.as_deref().unwrap_or_default());
            errors.flat_map(|(y, error)| [y - error, y + error])
        });
        let curves = curves.flat_map(|point| [point.y, point.band[0], point.band[1]]);
        Axis::fitting(data, false).widened(curves.chain(bars))
    }

    fn has_few_points(&self) -> bool {
        self.series.iter().map(|series| series.x.len()).sum::<usize>() <= FEW_POINTS
    }

    /// A lone curve gets a colour of its own, so that it shows against dense data.
    fn curve_colour(&self, of_points: RGBColor) -> RGBColor {
        if self.series.len() == 1 { PALETTE[1] } else { of_points }
    }

    fn panel<'a, 'b>(
        &self,
        area: &'a Area<'b>,
        y_axis: Axis,
        y_label: &str,
        left: i32,
        is_lowest: bool,
    ) -> Drawn<Chart<'a, 'b>> {
        let mut chart = ChartBuilder::on(area)
            .margin_left(6 * PIXEL)
            .margin_right(16 * PIXEL)
            .margin_bottom(10 * PIXEL)
            .y_label_area_size((left - 6) * PIXEL)
            .x_label_area_size(if is_lowest { 44 * PIXEL } else { 0 })
            .build_cartesian_2d(self.x_axis.clone(), y_axis)?;
        let room = (WIDTH - LEGEND_WIDTH - left) as usize;
        let x_ticks = (room / (8 * self.x_axis.label_length(10) + 20)).clamp(3, 10);
        chart
            .configure_mesh()
            .x_labels(x_ticks)
            .y_labels(if is_lowest { 5 } else { 8 })
            .x_desc(shortened(&self.x_label, 70))
            .y_desc(shortened(y_label, 50))
            .label_style(font(FONT_SIZE - 1))
            .axis_desc_style(font(FONT_SIZE))
            .set_all_tick_mark_size(4 * PIXEL)
            .bold_line_style(stroke(GRID, 1.0))
            .axis_style(stroke(INK, 1.0))
            .draw()?;
        Ok(chart)
    }

    /// Of many points, only the first in each cell of a fine grid is drawn. That keeps the file
    /// small and every outlier in sight.
    fn draw_points(&self, chart: &mut Chart, x: &[f64], y: &[f64], colour: RGBColor) -> Drawn {
        let (radius, cell, opacity) =
            if self.has_few_points() { (3 * PIXEL, 1, 0.8) } else { (2 * PIXEL, 3 * PIXEL, 0.4) };
        let plane = chart.as_coord_spec().clone();
        let mut taken = FxHashSet::default();
        let points = x.iter().zip(y).map(|(&x, &y)| (x, y)).filter(|point| {
            let (across, down) = plane.translate(point);
            point.0.is_finite() && point.1.is_finite() && taken.insert((across / cell, down / cell))
        });
        chart.draw_series(
            points.map(|point| Circle::new(point, radius, colour.mix(opacity).filled())),
        )?;
        Ok(())
    }

    fn draw_error_bars(&self, chart: &mut Chart, series: &Series, colour: RGBColor) -> Drawn {
        if !self.has_few_points() {
            return Ok(());
        }
        let points = series.x.iter().zip(series.y);
        let vertical = (points.clone().zip(series.y_errors.as_deref().unwrap_or_default()))
            .map(|((&x, &y), error)| [(x, y - error), (x, y + error)]);
        let horizontal = (points.zip(series.x_errors.unwrap_or_default()))
            .map(|((&x, &y), error)| [(x - error, y), (x + error, y)]);
        let bars = vertical.chain(horizontal);
        chart.draw_series(bars.map(|ends| PathElement::new(ends, stroke(colour.mix(0.7), 1.0))))?;
        Ok(())
    }

    fn draw_legend(&self, area: &Area) -> Drawn {
        const LINE: i32 = 20;
        let at = |x: i32, line: i32| (x * PIXEL, (10 + line * LINE) * PIXEL);
        let label = |text: &str, x, line| {
            write(area, &shortened(text, LEGEND_CHARACTERS), (x, 10 + line * LINE), FONT_SIZE - 1)
        };
        let mut line = 0;
        for (series, colour) in self.series.iter().zip(PALETTE) {
            area.draw(&Circle::new(at(14, line), 3 * PIXEL, colour.filled()))?;
            label(&series.label, 32, line)?;
            line += 1;
        }
        let colour = self.curve_colour(INK);
        let mut curves = self.series.iter().flat_map(|series| &series.curve);
        area.draw(&PathElement::new([at(4, line), at(24, line)], stroke(colour, 2.0)))?;
        label("fit", 32, line)?;
        if curves.any(|point| point.band[0].is_finite()) {
            line += 1;
            area.draw(&PathElement::new(
                [at(4, line), at(24, line)],
                stroke(colour.mix(0.2), 10.0),
            ))?;
            label("95% confidence band", 32, line)?;
        }
        let room = (HEIGHT - TITLE_HEIGHT) / LINE - 1;
        // A long caption takes two lines, since a number cut short would be a wrong one.
        let captions = self.captions.iter().flat_map(|caption| {
            let is_long = caption.chars().count() > LEGEND_CHARACTERS;
            caption.split_inclusive(move |c| is_long && c == '=')
        });
        (captions.zip(line + 2..room)).try_for_each(|(caption, line)| label(caption, 4, line))
    }
}

/// The curve breaks where it leaves the panel or does not exist.
fn draw_curve(chart: &mut Chart, curve: &[CurvePoint], colour: RGBColor) -> Drawn {
    let y_axis = chart.as_coord_spec().y_spec().clone();
    let stretches = curve.split(|point| !y_axis.shows(point.y));
    chart.draw_series(stretches.filter(|stretch| stretch.len() > 1).map(|stretch| {
        let points = stretch.iter().map(|point| (point.x, point.y));
        PathElement::new(Vec::from_iter(points), stroke(colour, 2.0))
    }))?;
    Ok(())
}

fn draw_band(chart: &mut Chart, curve: &[CurvePoint], colour: RGBColor) -> Drawn {
    let stretches = curve.split(|point| point.band.iter().any(|end| end.is_nan()));
    chart.draw_series(stretches.filter(|stretch| stretch.len() > 1).map(|stretch| {
        let edge = |end: usize| stretch.iter().map(move |point| (point.x, point.band[end]));
        Polygon::new(Vec::from_iter(edge(0).chain(edge(1).rev())), colour.mix(0.2))
    }))?;
    Ok(())
}

fn stroke(colour: impl Color, pixels: f64) -> ShapeStyle {
    colour.stroke_width((pixels * f64::from(PIXEL)) as u32)
}

fn font(pixels: i32) -> TextStyle<'static> {
    // The SVG backend divides the size by 1.24.
    ("sans-serif", 1.24 * f64::from(pixels * PIXEL)).into_font().color(&INK)
}

fn write(area: &Area, text: &str, (x, y): (i32, i32), size: i32) -> Drawn {
    let style = font(size).pos(Pos::new(HPos::Left, VPos::Center));
    area.draw_text(text, &style, (x * PIXEL, y * PIXEL))
}

fn shortened(text: &str, length: usize) -> String {
    let cut = text.char_indices().nth(length);
    printable(&cut.map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end])))
}
