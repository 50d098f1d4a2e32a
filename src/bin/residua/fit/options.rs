//! The arguments of `residua fit`.

use std::path::PathBuf;

use clap::ValueEnum;

const EXAMPLES: &str = "\
Examples:
  residua fit decay.csv 'y ~ a*exp(-k*t) + c'
  residua fit decay.csv 'y ~ a*exp(-k*t) + c' --sigma error --bounds k=0: --plot fit.svg
  residua fit assay.tsv 'rate ~ Vmax*`conc (mM)`/(Km + `conc (mM)`)' --by enzyme --profile
  simulate | residua fit - 'log(col2) ~ a + b*col1' --loss huber --json

In a formula, a name that is a column is data, and every other name is a parameter.
  Operators  + - * / ^ **
  Functions  exp log ln log10 sqrt sin cos tan asin acos atan atan2 sinh cosh tanh
             abs min max erf erfc (log is natural), and the constant pi

Exit status: 0 converged, 1 not converged, 2 bad input or usage.";

const PARAMETERS: &str = "Parameters";
const ROWS: &str = "Rows";
const SOLVER: &str = "Solver";
const RESULTS: &str = "Results";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Args {
    /// A table separated by commas, tabs, semicolons or spaces; - for standard input
    pub file: PathBuf,

    /// The model, such as 'y ~ a*exp(-k*x) + c'
    #[arg(allow_hyphen_values = true)]
    pub formula: String,

    /// Starting values for some or all parameters
    #[arg(long, value_name = "a=1,k=0.5", value_delimiter = ',', value_parser = setting, help_heading = PARAMETERS)]
    pub start: Vec<(String, f64)>,

    /// Bounds; an empty side is open, and equal sides fix the parameter
    #[arg(long, value_name = "a=0:,k=0:2", value_delimiter = ',', value_parser = bounds, help_heading = PARAMETERS)]
    pub bounds: Vec<(String, [f64; 2])>,

    /// Hold parameters at these values
    #[arg(long, value_name = "c=1", value_delimiter = ',', value_parser = setting, help_heading = PARAMETERS)]
    pub fix: Vec<(String, f64)>,

    /// Standard deviations of the response
    #[arg(long, value_name = "COLUMN", group = "weighting", help_heading = ROWS)]
    pub sigma: Option<String>,

    /// Weights, w = 1/sigma^2
    #[arg(long, value_name = "COLUMN", group = "weighting", help_heading = ROWS)]
    pub weights: Option<String>,

    /// Standard deviations of the predictor, for orthogonal distance regression
    #[arg(long, value_name = "COLUMN", conflicts_with = "profile", help_heading = ROWS)]
    pub x_sigma: Option<String>,

    /// Take sigma as known, and do not scale the errors by rss/dof
    #[arg(long, requires = "weighting", help_heading = ROWS)]
    pub absolute_sigma: bool,

    /// Fit each group of rows by itself
    #[arg(long, value_name = "COLUMN", help_heading = ROWS)]
    pub by: Option<String>,

    /// Leave out rows with an empty or NaN cell in a used column
    #[arg(long, help_heading = ROWS)]
    pub skip_missing: bool,

    /// Give outliers less weight
    #[arg(long, help_heading = SOLVER)]
    pub loss: Option<Loss>,

    /// The size of residual at which the loss sets in [default: from the data]
    #[arg(long, value_name = "C", requires = "loss", value_parser = positive, allow_negative_numbers = true, help_heading = SOLVER)]
    pub loss_scale: Option<f64>,

    /// The kind of step
    #[arg(long, default_value = "lm", help_heading = SOLVER)]
    pub method: Method,

    /// Do not search for other minima
    #[arg(long, help_heading = SOLVER)]
    pub local: bool,

    /// Add 95% profile intervals
    #[arg(long, conflicts_with = "loss", help_heading = RESULTS)]
    pub profile: bool,

    /// Draw the data, the curve, its band and the residuals
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path, help_heading = RESULTS)]
    pub plot: Option<PathBuf>,

    /// Write the same as a table
    #[arg(long, value_name = "FILE.csv", value_parser = csv_path, help_heading = RESULTS)]
    pub output: Option<PathBuf>,

    /// Print the report as JSON
    #[arg(long, help_heading = RESULTS)]
    pub json: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Loss {
    Huber,
    #[value(alias = "soft_l1")]
    SoftL1,
    Cauchy,
    Arctan,
    Tukey,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Method {
    Lm,
    GaussNewton,
    Dogleg,
}

impl From<Loss> for residua::Loss {
    fn from(loss: Loss) -> Self {
        match loss {
            Loss::Huber => Self::Huber,
            Loss::SoftL1 => Self::SoftL1,
            Loss::Cauchy => Self::Cauchy,
            Loss::Arctan => Self::Arctan,
            Loss::Tukey => Self::Tukey,
        }
    }
}

impl From<Method> for residua::Method {
    fn from(method: Method) -> Self {
        match method {
            Method::Lm => Self::LevenbergMarquardt,
            Method::GaussNewton => Self::GaussNewton,
            Method::Dogleg => Self::Dogleg,
        }
    }
}

fn number(text: &str) -> Result<f64, String> {
    let value = text.trim().parse().ok().filter(|value: &f64| !value.is_nan());
    value.ok_or_else(|| format!("`{text}` is not a number"))
}

fn positive(text: &str) -> Result<f64, String> {
    let value = Some(number(text)?).filter(|value| value.is_finite() && *value > 0.0);
    value.ok_or_else(|| "it must be finite and positive".to_owned())
}

fn setting(text: &str) -> Result<(String, f64), String> {
    let form = "write NAME=VALUE, with a decimal point, as in a=1,k=0.5";
    let (name, value) = text.split_once('=').ok_or(form)?;
    let value = Some(number(value)?).filter(|value| value.is_finite());
    Ok((name.trim().to_owned(), value.ok_or("the value must be finite")?))
}

fn bounds(text: &str) -> Result<(String, [f64; 2]), String> {
    let form = "write NAME=LOW:HIGH, with either side empty if it is open, as in a=0:,k=0:2";
    let (name, range) = text.split_once('=').ok_or(form)?;
    let (low, high) = range.split_once(':').ok_or(form)?;
    let side = |text: &str, open| if text.trim().is_empty() { Ok(open) } else { number(text) };
    let range = [side(low, f64::NEG_INFINITY)?, side(high, f64::INFINITY)?];
    Ok((name.trim().to_owned(), range))
}

fn file_path(text: &str) -> Result<PathBuf, String> {
    match text {
        "-" => Err("standard output has the report, so name a file".to_owned()),
        _ => Ok(text.into()),
    }
}

/// A workbook would be replaced by a file that its program cannot open.
fn csv_path(text: &str) -> Result<PathBuf, String> {
    let path = file_path(text)?;
    let extension = path.extension().unwrap_or_default();
    match ["xlsx", "xlsm", "xls", "ods"].iter().any(|other| extension.eq_ignore_ascii_case(other)) {
        true => Err("the table is CSV, so end the name in .csv".to_owned()),
        false => Ok(path),
    }
}

/// Another format's extension would be a lie, and may be a table given here by mistake.
fn svg_path(text: &str) -> Result<PathBuf, String> {
    let path = file_path(text)?;
    match path.extension() {
        Some(other) if !other.eq_ignore_ascii_case("svg") => {
            Err("plots are SVG, so the name must end in .svg".to_owned())
        }
        _ => Ok(path),
    }
}
