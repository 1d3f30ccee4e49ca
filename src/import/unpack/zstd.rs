use std::io::{self, BufRead, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::{Stream, cut_short, invalid};

/// Any number of zstd frames, one after another.
pub struct Frames {
    input: Stream,
    decoder: FrameDecoder,
}

impl Frames {
    pub fn new(input: Stream) -> Self {
        Self { input, decoder: FrameDecoder::new() }
    }

    fn failure(&mut self) -> io::Error {
        match self.input.fill_buf() {
            Ok([]) => cut_short("the zstd data ends early"),
            _ => invalid("the zstd data is damaged, or needs a dictionary or a very large window"),
        }
    }
}

impl Read for Frames {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            if !self.decoder.is_finished() {
                if self.decoder.decode_blocks(&mut self.input, BlockDecodingStrategy::UptoBlocks(1)).is_err()
                {
                    return Err(self.failure());
                }
                continue;
            }
            let recorded = self.decoder.get_checksum_from_data();
            if recorded.is_some() && recorded != self.decoder.get_calculated_checksum() {
                self.decoder = FrameDecoder::new();
                return Err(invalid(
                    "the zstd data is damaged (its checksum does not match), so some values may be wrong",
                ));
            }
            if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            }
            match self.decoder.reset(&mut self.input) {
                Ok(()) => {}
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) => {
                    io::copy(&mut self.input.by_ref().take(length.into()), &mut io::sink())?;
                }
                Err(_) => return Err(self.failure()),
            }
        }
        self.decoder.read(out)
    }
}
