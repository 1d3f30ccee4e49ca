use std::io::{self, Write};

use miniz_oxide::DataFormat;
use miniz_oxide::deflate::core::{CompressorOxide, TDEFLFlush, compress_to_output};

/// No name, no time and no operating system, so that the same text gives the same bytes.
const HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF];

/// Compresses what is written to it, in memory.
pub struct Gzip {
    compressor: Box<CompressorOxide>,
    checksum: crc32fast::Hasher,
    length: u64,
    packed: Vec<u8>,
}

impl Gzip {
    /// `level` runs from 1, the fastest, to 9.
    pub fn new(level: u8) -> Self {
        let mut compressor = Box::<CompressorOxide>::default();
        compressor.set_format_and_level(DataFormat::Raw, level);
        Self { compressor, checksum: crc32fast::Hasher::new(), length: 0, packed: HEADER.to_vec() }
    }

    fn compress(&mut self, bytes: &[u8], flush: TDEFLFlush) -> usize {
        let keep = |packed: &[u8]| {
            self.packed.extend_from_slice(packed);
            true
        };
        compress_to_output(&mut self.compressor, bytes, flush, keep).1
    }

    /// How many bytes have been written, before compression.
    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.compress(&[], TDEFLFlush::Finish);
        self.packed.extend(self.checksum.finalize().to_le_bytes());
        self.packed.extend((self.length as u32).to_le_bytes());
        self.packed
    }

    fn add(&mut self, mut bytes: &[u8]) {
        self.checksum.update(bytes);
        self.length += bytes.len() as u64;
        while !bytes.is_empty() {
            bytes = &bytes[self.compress(bytes, TDEFLFlush::None)..];
        }
    }
}

impl Write for Gzip {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = Gzip::new(6);
    packer.add(bytes);
    packer.finish()
}
