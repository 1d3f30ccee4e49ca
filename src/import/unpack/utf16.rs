//! UTF-16 text, as PowerShell's redirection and some spreadsheets write it.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE};

use super::{CHUNK_BYTES, Stream, read_buffered};

pub fn detect(head: &[u8]) -> Option<&'static Encoding> {
    let is_text = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    match *head {
        [0xFF, 0xFE, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] => Some(UTF_16BE),
        [a, 0, b, 0, c, 0, ..] if [a, b, c].into_iter().all(is_text) => Some(UTF_16LE),
        [0, a, 0, b, 0, c, ..] if [a, b, c].into_iter().all(is_text) => Some(UTF_16BE),
        _ => None,
    }
}

pub struct Transcoder {
    input: Stream,
    decoder: Decoder,
    output: Vec<u8>,
    ready: std::ops::Range<usize>,
}

impl Transcoder {
    pub fn new(input: Stream, encoding: &'static Encoding) -> Self {
        Self {
            input,
            decoder: encoding.new_decoder_with_bom_removal(),
            output: vec![0; CHUNK_BYTES],
            ready: 0..0,
        }
    }
}

impl BufRead for Transcoder {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.ready.is_empty() {
            let input = self.input.fill_buf()?;
            if input.is_empty() {
                break;
            }
            let (_, read, written, _) = self.decoder.decode_to_utf8(input, &mut self.output, false);
            self.input.consume(read);
            self.ready = 0..written;
        }
        Ok(&self.output[self.ready.clone()])
    }

    fn consume(&mut self, count: usize) {
        self.ready.start += count;
    }
}

impl Read for Transcoder {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, out)
    }
}
