//! Splits one line, or several if a quoted field spans them, into fields.

use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};

use super::cell::{self, Cell};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs.
    Blanks,
    /// A tab or at least two spaces, for aligned tables whose names or labels hold single spaces.
    Gaps,
}

impl Separator {
    /// In order of preference. A comma or a space also occurs inside the fields of the others.
    pub const ALL: [Self; 6] = [
        Self::Byte(b'\t'),
        Self::Byte(b';'),
        Self::Byte(b'|'),
        Self::Byte(b','),
        Self::Blanks,
        Self::Gaps,
    ];

    /// The position of the first byte from `at` on that is not padding.
    #[inline]
    pub fn skip_padding(self, text: &[u8], mut at: usize) -> usize {
        while text[at] == b' ' || (text[at] == b'\t' && self != Self::Byte(b'\t')) {
            at += 1;
        }
        at
    }

    /// Whether an unquoted field ends at `at`.
    #[inline]
    pub fn ends_field(self, text: &[u8], at: usize) -> bool {
        let byte = text[at];
        is_line_end(byte)
            || match self {
                Self::Byte(separator) => byte == separator,
                Self::Blanks => matches!(byte, b' ' | b'\t'),
                Self::Gaps => byte == b'\t' || (byte == b' ' && text[at + 1].is_ascii_whitespace()),
            }
    }

    /// The end of the unquoted field that starts at `at`.
    #[inline]
    pub fn field_end(self, text: &[u8], mut at: usize) -> usize {
        while !self.ends_field(text, at) {
            at += 1;
        }
        at
    }
}

#[inline]
pub fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The start of the next line, given the position of a line end.
#[inline]
pub fn after_line_end(text: &[u8], at: usize) -> usize {
    at + 1 + usize::from(text[at] == b'\r' && text.get(at + 1) == Some(&b'\n'))
}

fn line_end(text: &[u8], from: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |length| from + length)
}

/// Counts line ends: LF, CRLF or a lone CR.
fn count_lines(text: &[u8]) -> usize {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text);
    ends.filter(|&at| after_line_end(text, at) == at + 1).count()
}

/// The fields of one record, without quotes or padding.
#[derive(Clone, Debug, Default)]
pub struct Record {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// Whether it starts with `#`. The fields are then those of the text after the `#`.
    pub is_comment: bool,
    /// The bytes it takes in the file, with its line end.
    pub length: usize,
    /// The lines it takes in the file.
    pub lines: usize,
}

impl Record {
    pub fn width(&self) -> usize {
        self.ends.len()
    }

    /// The width without empty fields at the end.
    pub fn filled_width(&self) -> usize {
        let last = (0..self.width()).rfind(|&k| !self.field(k).is_empty());
        last.map_or(0, |k| k + 1)
    }

    pub fn is_blank(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn field(&self, k: usize) -> &[u8] {
        let start = k.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[k]]
    }

    pub fn fields(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.width()).map(|k| self.field(k))
    }

    fn push(&mut self, field: &[u8]) {
        self.bytes.extend_from_slice(cell::trim(field));
        self.ends.push(self.bytes.len());
    }
}

/// The text ended inside a quoted field.
#[derive(Debug)]
pub struct UnclosedQuote;

/// Splits records. A quoted field is `csv_core`'s to read; what lies around it (padding, aligned
/// columns, comments) is not CSV.
pub struct Splitter {
    separator: Separator,
    quoted: csv_core::Reader,
    unquoted: Vec<u8>,
    record: Record,
}

impl Splitter {
    pub fn new(separator: Separator) -> Self {
        let (delimiter, terminator) = match separator {
            Separator::Byte(byte) => (byte, Terminator::CRLF),
            Separator::Blanks | Separator::Gaps => (b' ', Terminator::Any(b'\t')),
        };
        Self {
            separator,
            quoted: (ReaderBuilder::new().delimiter(delimiter)).terminator(terminator).build(),
            unquoted: Vec::new(),
            record: Record::default(),
        }
    }

    /// The first record of `text`, which must end with a line end.
    pub fn split(&mut self, text: &[u8]) -> Result<&Record, UnclosedQuote> {
        let separator = self.separator;
        let aligned = !matches!(separator, Separator::Byte(_));
        let mut at = separator.skip_padding(text, 0);
        let is_comment = starts_comment(&text[at..]);
        at += text[at..].iter().take_while(|&&byte| is_comment && byte == b'#').count();
        self.record.bytes.clear();
        self.record.ends.clear();
        self.record.is_comment = is_comment;
        self.record.lines = 1;
        // A quote in an aligned row or in a comment reaches no further than its line.
        let line_limit = (aligned || is_comment).then(|| line_end(text, at));
        loop {
            at = separator.skip_padding(text, at);
            if aligned && (is_line_end(text[at]) || starts_remark(&text[at..])) {
                break;
            }
            if text[at] == b'"' {
                at = self.quoted_field(text, at, line_limit)?;
            } else {
                let end = separator.field_end(text, at);
                if let Some(number) = number_before_remark(&text[at..end]) {
                    self.record.push(number);
                    break;
                }
                self.record.push(&text[at..end]);
                at = end;
            }
            if is_line_end(text[at]) {
                break;
            }
            at += 1;
        }
        self.record.length = after_line_end(text, line_end(text, at));
        Ok(&self.record)
    }

    /// Reads the field whose quote opens at `start`, and returns the position that ends it.
    fn quoted_field(
        &mut self,
        text: &[u8],
        start: usize,
        line_limit: Option<usize>,
    ) -> Result<usize, UnclosedQuote> {
        let limit = line_limit.unwrap_or(text.len());
        let (mut at, mut buffer) = (start, [0; 64]);
        self.quoted.reset();
        self.unquoted.clear();
        let end = loop {
            if at == limit {
                break line_limit.ok_or(UnclosedQuote)?;
            }
            let (result, read, written) = self.quoted.read_field(&text[at..limit], &mut buffer);
            self.unquoted.extend_from_slice(&buffer[..written]);
            at += read;
            if let ReadFieldResult::Field { .. } = result {
                break at - 1;
            }
        };
        self.record.lines += count_lines(&text[start..end]);
        self.record.push(&self.unquoted);
        Ok(end)
    }
}

/// A spreadsheet's `#N/A` in the first column does not make its row a comment.
fn starts_comment(text: &[u8]) -> bool {
    text[0] == b'#' && !cell::starts_with_spreadsheet_error(text)
}

/// A remark at the end of a row is set off by a space, which a label such as `#3` lacks.
fn starts_remark(text: &[u8]) -> bool {
    text.starts_with(b"# ")
}

/// The `1.5` of `1.5 # checked twice`.
fn number_before_remark(field: &[u8]) -> Option<&[u8]> {
    let (number, remark) = field.split_at(field.iter().position(|&byte| byte == b'#')?);
    let is_number = || matches!(cell::parse(cell::trim(number)), Cell::Number(..));
    (starts_remark(remark) && is_number()).then_some(number)
}
