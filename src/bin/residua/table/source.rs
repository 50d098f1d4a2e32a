//! Bytes in, pieces of whole lines out.

use std::io::Read;
use std::mem;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::TableError;
use super::layout::SAMPLE_RECORDS;
use super::record::is_line_end;

/// The longest row, in bytes. It bounds the memory spent on a file that is no table.
pub const MAX_ROW_LENGTH: usize = 16 << 20;

pub struct Source<R> {
    input: DecodeReaderBytes<R, Vec<u8>>,
    piece_size: usize,
    /// The start of a line whose end has not been read.
    partial_line: Vec<u8>,
    exhausted: bool,
}

impl<R: Read> Source<R> {
    pub fn new(input: R, piece_size: usize) -> Self {
        // Text that is not UTF-16 passes as it is, so an unused column may be in any code page.
        let input =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        Self { input, piece_size, partial_line: Vec::new(), exhausted: false }
    }

    /// Enough of the start to show the layout.
    pub fn head(&mut self) -> Result<Vec<u8>, TableError> {
        let (mut head, mut lines) = (Vec::new(), 0);
        // A few long rows are enough, but comments may have to be read past.
        let most = |lines| if lines < 4 { MAX_ROW_LENGTH } else { 1 << 20 };
        while lines < SAMPLE_RECORDS && head.len() < most(lines) && !self.exhausted {
            let piece = self.piece()?;
            let starts = piece.split(|&byte| is_line_end(byte)).filter_map(<[u8]>::first);
            lines += starts.filter(|&&start| start != b'#').take(SAMPLE_RECORDS).count();
            head.extend(piece);
        }
        Ok(head)
    }

    /// Up to `count` pieces; none at the end of the input.
    pub fn pieces(&mut self, count: usize) -> Result<Vec<Vec<u8>>, TableError> {
        let mut pieces = Vec::new();
        while pieces.len() < count && !self.exhausted {
            pieces.push(self.piece()?);
        }
        Ok(pieces)
    }

    /// Whole lines, each with its line end.
    fn piece(&mut self) -> Result<Vec<u8>, TableError> {
        let mut text = mem::take(&mut self.partial_line);
        loop {
            let searched = text.len().saturating_sub(1);
            text.reserve(self.piece_size);
            let read = (self.input.by_ref().take(self.piece_size as u64))
                .read_to_end(&mut text)
                .map_err(|error| TableError::new(error.to_string()))?;
            if read < self.piece_size {
                self.exhausted = true;
                if !matches!(text.last(), None | Some(b'\n')) {
                    text.push(b'\n');
                }
                return Ok(text);
            }
            // A final CR may be half of a CRLF.
            let settled = text.strip_suffix(b"\r").unwrap_or(&text);
            if let Some(end) = memchr::memrchr2(b'\n', b'\r', &settled[searched..]) {
                self.partial_line = text.split_off(searched + end + 1);
                return Ok(text);
            }
            if text.len() > MAX_ROW_LENGTH {
                let limit = MAX_ROW_LENGTH >> 20;
                return Err(TableError::new(format!(
                    "a line is longer than the limit of {limit} MiB; is this a table?"
                )));
            }
        }
    }
}
