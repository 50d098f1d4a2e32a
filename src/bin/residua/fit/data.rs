//! The columns that a fit uses, arranged by group.

use std::io::Read;
use std::ops::Range;

use residua::{Error, Formula, ResolvedFormula};

use super::Args;
use crate::Refusal;
use crate::progress::Progress;
use crate::table::{Lines, Reader, Selection};
use crate::text::{count, list, printable};

/// The rows of one fit.
pub struct Group {
    /// `None` without `--by`.
    pub label: Option<String>,
    pub rows: Range<usize>,
}

/// What each used column is for, by its position in the table.
pub struct Roles {
    pub response: Vec<usize>,
    pub predictors: Vec<usize>,
    /// The standard deviations or the weights.
    pub weighting: Option<usize>,
    pub x_sigma: Option<usize>,
    pub by: Option<usize>,
}

pub struct Data<'a> {
    pub formula: ResolvedFormula<'a>,
    /// Those of all the table's columns.
    pub names: Vec<String>,
    pub roles: Roles,
    pub groups: Vec<Group>,
    pub skipped: usize,
    pub notes: Vec<String>,
    /// By position in the table; empty if not used. The rows of a group lie together.
    columns: Vec<Vec<f64>>,
    /// The left side, unless it is a plain column.
    transformed: Option<Vec<f64>>,
    /// For each row, its place in the file; empty if no row was moved.
    file_order: Vec<u32>,
    lines: Lines,
}

impl<'a> Data<'a> {
    pub fn read(
        input: impl Read + Send,
        formula: &'a Formula,
        args: &Args,
        progress: &Progress,
    ) -> Result<Self, Refusal> {
        let in_source = |error| format!("{}: {error}", args.source());
        progress.stage("reading, {human_pos} rows");
        let reader =
            Reader::open(input, &|names| formula.resolve(names).is_ok()).map_err(in_source)?;
        let names = reader.columns().to_vec();
        let resolved = formula.resolve(&names).map_err(|error| with_encoding(&error, &names))?;
        check_parameter_names(args, resolved.parameters(), &names)?;
        let roles = Roles::new(args, &resolved, &names)?;

        let mut numbers = [&roles.response[..], &roles.predictors, &roles.uncertainties()].concat();
        numbers.sort_unstable();
        numbers.dedup();
        let selection = Selection { numbers, labels: roles.by, skip_missing: args.skip_missing };
        let table = reader.read(&selection, |rows| progress.reach(rows)).map_err(in_source)?;

        let (mut groups, file_order) = match roles.by {
            Some(_) if u32::try_from(table.groups.len()).is_err() => {
                return Err(format!("--by takes at most {} rows", u32::MAX).into());
            }
            Some(_) => gather(table.labels, table.groups),
            None => (vec![Group { label: None, rows: 0..table.numbers[0].len() }], Vec::new()),
        };
        let mut notes = table.notes;
        let emptied = groups.extract_if(.., |group| group.rows.is_empty());
        let emptied = Vec::from_iter(emptied.filter_map(|group| Some(printable(&group.label?))));
        if !emptied.is_empty() {
            notes.push(format!(
                "no rows are left of {}: {}",
                count(emptied.len(), "group"),
                list(&emptied)
            ));
        }
        let mut columns = vec![Vec::new(); names.len()];
        for (&position, column) in selection.numbers.iter().zip(table.numbers) {
            columns[position] = match file_order.is_empty() {
                true => column,
                false => file_order.iter().map(|&row| column[row as usize]).collect(),
            };
        }
        let left = roles.response.iter().map(|&position| &columns[position]);
        let transformed = resolved.response().map(|model| model.predict(left, &[])).transpose()?;
        Ok(Self {
            formula: resolved,
            names,
            roles,
            groups,
            skipped: table.skipped,
            notes,
            columns,
            transformed,
            file_order,
            lines: table.lines,
        })
    }

    pub fn column(&self, position: usize, rows: &Range<usize>) -> &[f64] {
        &self.columns[position][rows.clone()]
    }

    pub fn x(&self, rows: &Range<usize>) -> Vec<&[f64]> {
        self.roles.predictors.iter().map(|&position| self.column(position, rows)).collect()
    }

    pub fn y(&self, rows: &Range<usize>) -> &[f64] {
        &self.transformed.as_ref().unwrap_or(&self.columns[self.roles.response[0]])[rows.clone()]
    }

    pub fn is_transformed(&self) -> bool {
        self.transformed.is_some()
    }

    pub fn weighting(&self, rows: &Range<usize>) -> Option<&[f64]> {
        self.roles.weighting.map(|position| self.column(position, rows))
    }

    pub fn x_sigma(&self, rows: &Range<usize>) -> Option<&[f64]> {
        self.roles.x_sigma.map(|position| self.column(position, rows))
    }

    pub fn names_of(&self, positions: &[usize]) -> Vec<&str> {
        positions.iter().map(|&position| self.names[position].as_str()).collect()
    }

    /// The line of the file that a row is from.
    pub fn line(&self, row: usize) -> usize {
        self.lines.of_row(self.file_order.get(row).map_or(row, |&place| place as usize))
    }
}

impl Roles {
    fn new(args: &Args, formula: &ResolvedFormula, names: &[String]) -> Result<Self, String> {
        let column = |option: &str, name: &Option<String>| {
            let found = name.as_deref().map(|name| find_column(name, names));
            found.transpose().map_err(|cause| format!("{option}: {cause}"))
        };
        if let (Some(_), count @ 2..) = (&args.x_sigma, formula.predictor_columns().len()) {
            return Err(format!("--x-sigma needs one predictor, but the formula has {count}"));
        }
        Ok(Self {
            response: formula.response_columns().to_vec(),
            predictors: formula.predictor_columns().to_vec(),
            weighting: column("--sigma", &args.sigma)?.or(column("--weights", &args.weights)?),
            x_sigma: column("--x-sigma", &args.x_sigma)?,
            by: column("--by", &args.by)?,
        })
    }

    pub fn uncertainties(&self) -> Vec<usize> {
        self.weighting.into_iter().chain(self.x_sigma).collect()
    }
}

/// A header in a legacy code page cannot match a name such as `µ`.
fn with_encoding(error: &Error, names: &[String]) -> String {
    match names.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
        true => format!("{error}\nThe header is not UTF-8; save the table as UTF-8."),
        false => error.to_string(),
    }
}

/// Matches as a formula does: in exact case first, with or without backticks.
fn find_column(name: &str, names: &[String]) -> Result<usize, String> {
    let name = name.trim().trim_matches('`');
    let matches = |key: fn(&str) -> String| {
        Vec::from_iter((0..names.len()).filter(|&k| key(&names[k]) == key(name)))
    };
    let exact = matches(str::to_owned);
    match (if exact.is_empty() { matches(str::to_lowercase) } else { exact })[..] {
        [position] => Ok(position),
        [] => Err(format!("there is no column `{name}`; the columns are {}", list(names))),
        [first, second, ..] => {
            Err(format!("`{name}` is ambiguous: it names columns {} and {}", first + 1, second + 1))
        }
    }
}

/// Checked before the rows are read, which can take a while.
fn check_parameter_names(
    args: &Args,
    parameters: &[&str],
    columns: &[String],
) -> Result<(), String> {
    let named: [(&str, Vec<&String>); 3] = [
        ("--start", args.start.iter().map(|(name, _)| name).collect()),
        ("--fix", args.fix.iter().map(|(name, _)| name).collect()),
        ("--bounds", args.bounds.iter().map(|(name, _)| name).collect()),
    ];
    for (option, names) in named {
        for (k, &name) in names.iter().enumerate() {
            if !parameters.contains(&name.as_str()) {
                let cause = match find_column(name, columns) {
                    Ok(_) => format!("`{name}` is a column, so it is data and not a parameter"),
                    Err(_) => format!("the formula has no parameter `{name}`"),
                };
                return Err(format!("{option}: {cause}; the parameters are {}", list(parameters)));
            }
            if names[..k].contains(&name) {
                return Err(format!("{option} names `{name}` twice"));
            }
        }
    }
    Ok(())
}

/// A counting sort: each group's rows, and the order that brings them together if they are apart.
fn gather(labels: Vec<String>, memberships: Vec<u32>) -> (Vec<Group>, Vec<u32>) {
    let mut sizes = vec![0; labels.len()];
    memberships.iter().for_each(|&group| sizes[group as usize] += 1);
    let mut end = 0;
    let group = |(label, size)| {
        end += size;
        Group { label: Some(label), rows: end - size..end }
    };
    let groups: Vec<Group> = labels.into_iter().zip(sizes).map(group).collect();
    if memberships.is_sorted() {
        return (groups, Vec::new());
    }
    let mut next = Vec::from_iter(groups.iter().map(|group| group.rows.start));
    let mut order = vec![0; memberships.len()];
    for (&group, row) in memberships.iter().zip(0..) {
        order[next[group as usize]] = row;
        next[group as usize] += 1;
    }
    (groups, order)
}
