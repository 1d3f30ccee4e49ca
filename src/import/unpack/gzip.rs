//! Gzip members and raw deflate streams.
//!
//! zlib-rs inflates, because in WebAssembly it copies matches with SIMD, and miniz_oxide does not.

use std::io::{self, BufRead, Read};

use zlib_rs::{Inflate, InflateFlush, Status};

use super::{CHUNK_BYTES, Stream, cut_short, invalid, read_buffered};

const WINDOW_BITS: u8 = 15;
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
    inflater: Inflate,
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
            inflater: Inflate::new(false, WINDOW_BITS),
            output: vec![0; CHUNK_BYTES],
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
        self.inflater.reset(false);
        Ok(State::Body)
    }

    fn body(&mut self) -> io::Result<State> {
        let input = self.input.fill_buf()?;
        let (read_before, written_before) = (self.inflater.total_in(), self.inflater.total_out());
        let status = self.inflater.decompress(input, &mut self.output, InflateFlush::NoFlush);
        let read = (self.inflater.total_in() - read_before) as usize;
        let written = (self.inflater.total_out() - written_before) as usize;
        self.input.consume(read);
        (self.handed_out, self.filled) = (0, written);
        self.checksum = super::crc::update(self.checksum, &self.output[..written]);
        match status {
            Ok(Status::StreamEnd) => Ok(State::Trailer),
            Ok(_) if read + written == 0 => Err(cut_short(CUT)),
            Ok(_) => Ok(State::Body),
            Err(_) => Err(invalid("the compressed data is damaged")),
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
