//! Tables that parse, but may not mean what they seem to.

use rustc_hash::FxHashMap;

use super::cell::{self, Cell};
use super::layout::SAMPLE_RECORDS;
use super::piece::Plan;
use super::record::{Separator, Splitter};
use super::{Table, TableError};
use crate::text::printable;

/// How many rows at the end may be a footer of totals, means and the like.
pub const FOOTER_ROWS: usize = 8;
pub const SAVE_PLAINLY: &str = "save all numbers with a decimal point and no thousands separator";

const SUMMARY_WORDS: [&str; 9] =
    ["total", "totals", "sum", "summe", "mean", "means", "average", "avg", "mittelwert"];

/// Refuses a column such as `998`, `1.250`, `1.500` among the `first_rows` of a spreadsheet's
/// export: every mark in it could separate thousands, and its values would then lie closer together.
pub fn check_thousands(first_rows: &[u8], plan: &Plan) -> Result<(), TableError> {
    let layout = plan.layout;
    if !matches!(layout.separator, Separator::Byte(b';' | b'\t')) {
        return Ok(());
    }
    let mut columns = vec![Readings::default(); plan.selection.numbers.len()];
    let (mut splitter, mut rest) = (Splitter::new(layout.separator), first_rows);
    let (mut line, mut rows) = (layout.body.line, 0);
    while !rest.is_empty()
        && rows < SAMPLE_RECORDS
        && let Ok(record) = splitter.split(rest)
    {
        if !record.is_comment && !record.is_blank() {
            for (column, &position) in columns.iter_mut().zip(&plan.selection.numbers) {
                if position < record.width() {
                    column.add(record.field(position), line);
                }
            }
            rows += 1;
        }
        (rest, line) = (&rest[record.length..], line + record.lines);
    }
    for (column, &position) in columns.iter().zip(&plan.selection.numbers) {
        if let Some((line, shown)) = column.doubt() {
            let message = format!(
                "{shown} is ambiguous: the column's other numbers suggest that its mark separates \
                 thousands; {SAVE_PLAINLY}"
            );
            return Err(TableError::new(message).on_line(*line).in_column(&layout.names[position]));
        }
    }
    Ok(())
}

/// The sizes of a column's numbers, with their marks read as decimal and as separating thousands.
#[derive(Clone, Default)]
struct Readings {
    sizes: Vec<[f64; 2]>,
    /// The line and the text of the first number with a mark.
    first_marked: Option<(usize, String)>,
    cannot_be_grouped: bool,
}

impl Readings {
    fn add(&mut self, field: &[u8], line: usize) {
        let Cell::Number(value, _) = cell::parse(field) else { return };
        let size = value.abs();
        if let Some(at) = field.iter().position(|byte| matches!(byte, b'.' | b',')) {
            self.cannot_be_grouped |= !cell::could_group_thousands(&field[..at], &field[at + 1..]);
            self.first_marked.get_or_insert_with(|| (line, cell::quote(field)));
            self.sizes.push([size, 1000.0 * size]);
        } else if size > 0.0 {
            self.cannot_be_grouped |= size >= 1000.0;
            self.sizes.push([size; 2]);
        }
    }

    fn doubt(&self) -> Option<&(usize, String)> {
        let [as_decimals, as_thousands] = [0, 1].map(|reading| {
            let sizes = self.sizes.iter().map(|sizes| sizes[reading]);
            sizes.clone().fold(0.0, f64::max) / sizes.fold(f64::INFINITY, f64::min)
        });
        // Where every number has a mark, the two differ by rounding alone.
        let is_closer = as_thousands < 0.99 * as_decimals;
        self.first_marked.as_ref().filter(|_| is_closer && !self.cannot_be_grouped)
    }
}

/// Refuses one of the `last_rows` that is called a total or a mean, and is one in some column. One
/// that is only called so gets a note.
pub fn check_footer(
    last_rows: &[Vec<u8>],
    plan: &Plan,
    table: &Table,
) -> Result<Option<String>, TableError> {
    let mut splitter = Splitter::new(plan.layout.separator);
    let label = |row: &Vec<u8>| {
        splitter.split(row).ok()?.fields().find(|field| names_a_summary(field)).map(cell::quote)
    };
    let labels = Vec::from_iter(last_rows.iter().map(label));
    let mut note = None;
    for (k, label) in labels.iter().enumerate() {
        // A label that recurs names a kind of measurement, such as total binding.
        let recurs = labels.iter().filter(|&other| other == label).count() > 1;
        let Some(label) = label.as_ref().filter(|_| !recurs) else { continue };
        let row = table.numbers[0].len() - labels.len() + k;
        let line = table.lines.of_row(row);
        if table.numbers.iter().any(|column| summarises(column[row], &column[..row])) {
            let message = format!(
                "the row {label} summarises those above it; to leave out such rows, start them with #"
            );
            return Err(TableError::new(message).on_line(line));
        }
        note.get_or_insert(format!("line {line} is labelled {label}, but was read as data"));
    }
    Ok(note)
}

fn names_a_summary(field: &[u8]) -> bool {
    let text = String::from_utf8_lossy(field).to_lowercase();
    text.split(|c: char| !c.is_alphabetic()).any(|word| SUMMARY_WORDS.contains(&word))
}

/// Whether `figure` is the sum or the mean of `values`, to three digits. The mean of a constant
/// proves nothing.
fn summarises(figure: f64, values: &[f64]) -> bool {
    let is_near = |exact: f64| (exact - figure).abs() < 0.005 * figure.abs();
    let sum: f64 = values.iter().sum();
    values.len() > 1
        && !values.iter().all(|&value| is_near(value))
        && (is_near(sum) || is_near(sum / values.len() as f64))
}

/// Refuses groups that would print alike, and notes two that were likely meant as one.
pub fn check_labels(labels: &[String]) -> Result<Option<String>, TableError> {
    let (mut seen, mut note) = (FxHashMap::default(), None);
    for label in labels {
        let key = match label.parse::<f64>() {
            // Longer numbers, such as serial numbers, can differ and yet be one `f64`.
            Ok(number) if label.len() <= 15 => format!("{number:e}"),
            _ => label.to_lowercase(),
        };
        let Some(earlier) = seen.insert(key, label) else { continue };
        let [first, second] = [earlier, label].map(|label| printable(label));
        if earlier == label {
            return Err(TableError::new(format!(
                "two groups read `{first}`, since their names are not UTF-8; save the table as UTF-8"
            )));
        }
        note.get_or_insert_with(|| format!("`{first}` and `{second}` are separate groups"));
    }
    Ok(note)
}
