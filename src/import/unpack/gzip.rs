//! Gzip members and raw deflate streams, on miniz_oxide's core API.

use std::io::{self, BufRead, Read};

use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::inflate_flags::{
    TINFL_FLAG_HAS_MORE_INPUT, TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF,
};
use miniz_oxide::inflate::core::{DecompressorOxide, decompress};

use super::{CHUNK_BYTES, Stream, cut_short, invalid, read_buffered};

/// How far back deflate may refer.
const WINDOW: usize = 32 << 10;
const CUT: &str = "the compressed data ends early";

enum State {
    Header,
    Body,
    Trailer,
    /// Reported once the bytes before it have been handed out.
    Failed(io::Error),
    Done,
}

pub struct Inflater {
    input: Stream,
    inflater: Box<DecompressorOxide>,
    /// The last window of earlier output, then new output. A buffer that does not wrap is faster.
    output: Vec<u8>,
    handed_out: usize,
    filled: usize,
    state: State,
    checksum: u32,
    /// Set for a raw stream, whose archive gives the checksum.
    expected: Option<u32>,
}

impl Inflater {
    pub fn gzip(input: Stream) -> Self {
        Self {
            input,
            inflater: Box::default(),
            output: vec![0; WINDOW + CHUNK_BYTES],
            handed_out: 0,
            filled: 0,
            state: State::Header,
            checksum: 0,
            expected: None,
        }
    }

    pub fn raw(input: Stream, checksum: u32) -> Self {
        Self { state: State::Body, expected: Some(checksum), ..Self::gzip(input) }
    }

    fn bytes<const COUNT: usize>(&mut self) -> io::Result<[u8; COUNT]> {
        let mut bytes = [0; COUNT];
        self.input.read_exact(&mut bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => cut_short(CUT),
            _ => error,
        })?;
        Ok(bytes)
    }

    fn header(&mut self) -> io::Result<State> {
        let [0x1F, 0x8B, 8, flags, ..] = self.bytes::<10>()? else {
            return Err(invalid("a gzip header is damaged"));
        };
        let [has_checksum, has_extra, has_name, has_comment] = [2, 4, 8, 16].map(|flag| flags & flag != 0);
        if has_extra {
            let length = u16::from_le_bytes(self.bytes()?);
            io::copy(&mut self.input.by_ref().take(length.into()), &mut io::sink())?;
        }
        for _ in 0..u8::from(has_name) + u8::from(has_comment) {
            self.input.skip_until(0)?;
        }
        if has_checksum {
            self.bytes::<2>()?;
        }
        self.inflater.init();
        Ok(State::Body)
    }

    fn body(&mut self) -> io::Result<State> {
        if self.filled == self.output.len() {
            self.output.copy_within(self.filled - WINDOW.., 0);
            (self.handed_out, self.filled) = (WINDOW, WINDOW);
        }
        let input = self.input.fill_buf()?;
        let at_end = input.is_empty();
        let flags = TINFL_FLAG_HAS_MORE_INPUT | TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
        let (status, read, written) =
            decompress(&mut self.inflater, input, &mut self.output, self.filled, flags);
        self.input.consume(read);
        self.checksum = super::crc::update(self.checksum, &self.output[self.filled..][..written]);
        self.filled += written;
        match status {
            TINFLStatus::Done => Ok(State::Trailer),
            TINFLStatus::NeedsMoreInput if at_end => Err(cut_short(CUT)),
            TINFLStatus::NeedsMoreInput | TINFLStatus::HasMoreOutput => Ok(State::Body),
            _ => Err(invalid("the compressed data is damaged")),
        }
    }

    fn trailer(&mut self) -> io::Result<State> {
        let expected = match self.expected {
            Some(expected) => expected,
            None => u64::from_le_bytes(self.bytes()?) as u32,
        };
        if std::mem::take(&mut self.checksum) != expected {
            return Err(invalid(
                "the compressed data is damaged (its checksum does not match), so some values may be wrong",
            ));
        }
        // Whatever follows the last member is padding.
        let another = self.expected.is_none() && self.input.fill_buf()?.first() == Some(&0x1F);
        Ok(if another { State::Header } else { State::Done })
    }
}

impl BufRead for Inflater {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.handed_out == self.filled {
            let next = match std::mem::replace(&mut self.state, State::Done) {
                State::Header => self.header(),
                State::Body => self.body(),
                State::Trailer => self.trailer(),
                State::Failed(error) => return Err(error),
                State::Done => break,
            };
            self.state = next.unwrap_or_else(State::Failed);
        }
        Ok(&self.output[self.handed_out..self.filled])
    }

    fn consume(&mut self, count: usize) {
        self.handed_out += count;
    }
}

impl Read for Inflater {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, out)
    }
}
