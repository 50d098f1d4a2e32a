//! A report as SVG: performance profiles and convergence curves.

use std::ops::Range;

use plotters::prelude::*;

use super::{Cost, Report, Run};

const SIZE: (u32, u32) = (960, 460);
const LEGEND_WIDTH: u32 = 300;
const FONT: &str = "sans-serif";

/// Five distinct colours for this crate's methods, then pairs of a light and a dark shade, which
/// fall on each peer's default and tight settings.
const COLOURS: [u32; 19] = [
    0x000000, 0x393b79, 0x17becf, 0x8c8c8c, 0xbcbd22, 0xffbb78, 0xe66a00, 0x9ec3ea, 0x1f66b4,
    0x98df8a, 0x218a21, 0xff9896, 0xd62728, 0xc5b0d5, 0x7d4bb0, 0xc49c94, 0x7c463b, 0xf7b6d2,
    0xd6409f,
];

impl Report {
    /// The performance profile of Dolan and Moré (2002) over `suite`, as SVG.
    ///
    /// At τ, a solver's curve gives the share of runs that it solved within τ times the least cost
    /// of any solver. Higher is better: the left edge shows speed, and the right robustness.
    pub fn profile_svg(&self, suite: &str, cost: Cost) -> String {
        let runs = self.contests(suite).count();
        let ratios = self.performance_ratios(suite, cost);
        let end = 1.2
            * ratios.iter().filter_map(|(_, ratios)| ratios.last()).fold(2f64, |a, &b| a.max(b));
        let line = |(solver, ratios): (String, Vec<f64>)| {
            let share = |solved: usize| 100.0 * solved as f64 / runs as f64;
            let corners = ratios.iter().enumerate().map(|(k, &ratio)| (ratio, share(k + 1)));
            (solver, staircase(std::iter::once((1.0, 0.0)).chain(corners), end))
        };
        let cost = match cost {
            Cost::Time => "time",
            Cost::Evaluations => "evaluations",
        };
        Chart {
            title: format!("Performance profile: {cost}, {runs} runs of {suite}"),
            x_title: format!("{cost} as a multiple of the best solver's"),
            y_title: "runs solved",
            x_end: end,
            y_range: 0.0..100.0,
            y_label: |share| format!("{share:.0}%"),
            lines: ratios.into_iter().map(line).collect(),
        }
        .svg()
    }

    /// The lowest S found against the count of evaluations, for each solver on one problem from
    /// one start, as SVG. `None` if the report has no such runs.
    pub fn convergence_svg(&self, suite: &str, problem: &str, start: u32) -> Option<String> {
        let runs = self
            .contests(suite)
            .find(|runs| runs[0].problem == problem && runs[0].start == start)?;
        let least = runs[0].least_rss;
        // Below this, the excess shows only the rounding of the known answer.
        let floor = (least * 1e-10).max(f64::EPSILON.powi(2));
        let height = |rss: f64| (rss - least).max(floor).log10();
        let heights = runs.iter().flat_map(|run| &run.descent).map(|&(_, rss)| height(rss));
        let bottom = heights.clone().reduce(f64::min).unwrap_or(0.0);
        let line = |run: &Run| {
            let corners =
                run.descent.iter().map(|&(count, rss)| (count.max(1) as f64, height(rss)));
            (run.solver.clone(), staircase(corners, run.evaluations as f64))
        };
        let chart = Chart {
            title: format!("Convergence on {problem} from start {start}"),
            x_title: "evaluations".into(),
            y_title: "S above the known minimum",
            x_end: 1.2 * runs.iter().map(|run| run.evaluations).fold(2, usize::max) as f64,
            y_range: bottom.floor() - 1.0..heights.fold(bottom + 8.0, f64::max).ceil(),
            y_label: |exponent| format!("1e{exponent:.0}"),
            lines: runs.iter().map(line).collect(),
        };
        Some(chart.svg())
    }
}

/// A line that keeps each corner's height until the next corner, and the last one's until `end`.
fn staircase(corners: impl Iterator<Item = (f64, f64)>, end: f64) -> Vec<(f64, f64)> {
    let mut points: Vec<(f64, f64)> = Vec::new();
    for (x, y) in corners {
        points.extend(points.last().map(|&(_, level)| (x, level)));
        points.push((x, y));
    }
    points.extend(points.last().map(|&(x, level)| (end.max(x), level)));
    points
}

/// Only 1, 2 and 5 times a power of ten, since the other labels would run into each other.
fn tick_label(x: &f64) -> String {
    Some(format!("{x:.0}")).filter(|label| label.starts_with(['1', '2', '5'])).unwrap_or_default()
}

/// XML has no escape for most control characters.
fn as_text(name: &str) -> String {
    name.replace(char::is_control, " ")
}

/// Named lines over a logarithmic axis that starts at 1.
struct Chart {
    title: String,
    x_title: String,
    y_title: &'static str,
    x_end: f64,
    y_range: Range<f64>,
    y_label: fn(&f64) -> String,
    lines: Vec<(String, Vec<(f64, f64)>)>,
}

impl Chart {
    fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut svg).expect("drawing into a string does no input or output");
        svg
    }

    fn draw(&self, svg: &mut String) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
        const ROW: i32 = 22;
        let height = SIZE.1.max((self.lines.len() as u32 + 3) * ROW as u32);
        let root = SVGBackend::with_string(svg, (SIZE.0, height)).into_drawing_area();
        root.fill(&WHITE)?;
        let (plot, legend) = root.split_horizontally(SIZE.0 - LEGEND_WIDTH);
        let mut chart = ChartBuilder::on(&plot)
            .caption(as_text(&self.title), (FONT, 20))
            .margin(12)
            .x_label_area_size(46)
            .y_label_area_size(68)
            .build_cartesian_2d((1.0..self.x_end).log_scale(), self.y_range.clone())?;
        chart
            .configure_mesh()
            .x_desc(&self.x_title)
            .y_desc(self.y_title)
            .x_label_formatter(&tick_label)
            .x_max_light_lines(0)
            .y_label_formatter(&self.y_label)
            .label_style((FONT, 15))
            .y_max_light_lines(0)
            .bold_line_style(BLACK.mix(0.12))
            .draw()?;

        // Last to first, so that the solver which the others are measured by lies on top.
        for (place, (name, points)) in self.lines.iter().enumerate().rev() {
            let [_, red, green, blue] = COLOURS[place % COLOURS.len()].to_be_bytes();
            let style = RGBColor(red, green, blue).stroke_width(if place == 0 { 3 } else { 2 });
            // Thousands of corners fall on a few hundred pixels.
            let mut points = points.clone();
            points.dedup_by_key(|point| chart.backend_coord(point));
            chart.draw_series([PathElement::new(points, style)])?;
            let y = ROW * (place as i32 + 2);
            legend.draw(&PathElement::new([(4, y), (30, y)], style))?;
            legend.draw(&Text::new(as_text(name), (38, y - 6), (FONT, 16)))?;
        }
        root.present()
    }
}
