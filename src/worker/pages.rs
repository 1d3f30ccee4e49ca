//! A browser `File`, read a page at a time. Each fetch costs a millisecond, whatever its size, so
//! pages come in blocks: large ones where most of them are wanted, and small ones elsewhere.

use std::io;

use web_sys::Blob;

/// The largest page that SQLite has, so that none lies across two blocks.
const SMALL_BYTES: u64 = 64 << 10;
const LARGE_BYTES: u64 = 4 << 20;
/// One for each table that is being read, in case no two share their blocks.
const BLOCKS_KEPT: usize = 10;
/// After this many small blocks out of a large one, the rest of it is likely to be wanted too.
const DENSE: usize = 5;

/// Blocks of one size, each after its number, the last used first.
struct Blocks {
    bytes: u64,
    held: Vec<(u64, Vec<u8>)>,
}

impl Blocks {
    fn position(&self, offset: u64) -> Option<usize> {
        self.held.iter().position(|&(number, _)| number == offset / self.bytes)
    }

    /// From `offset` to the end of its block.
    fn from(&mut self, file: &Blob, offset: u64) -> io::Result<&[u8]> {
        match self.position(offset) {
            Some(position) => self.held[..=position].rotate_right(1),
            None => {
                let full = self.held.len() >= BLOCKS_KEPT;
                let (number, mut block) =
                    (offset / self.bytes, self.held.pop_if(|_| full).unwrap_or_default().1);
                block.resize(self.bytes as usize, 0);
                let count = super::file::read_at(file, number * self.bytes, &mut block)?;
                block.truncate(count);
                self.held.insert(0, (number, block));
            }
        }
        Ok(self.held[0].1.get((offset % self.bytes) as usize..).unwrap_or_default())
    }
}

pub struct PagedFile {
    file: Blob,
    small: Blocks,
    large: Blocks,
}

impl PagedFile {
    pub fn new(file: Blob) -> Self {
        let [small, large] = [SMALL_BYTES, LARGE_BYTES].map(|bytes| Blocks { bytes, held: Vec::new() });
        Self { file, small, large }
    }

    pub fn bytes(&self) -> u64 {
        self.file.size() as u64
    }

    fn is_dense_at(&self, offset: u64) -> bool {
        let is_near = |block: &&(u64, Vec<u8>)| block.0 * SMALL_BYTES / LARGE_BYTES == offset / LARGE_BYTES;
        [offset, offset.saturating_sub(LARGE_BYTES)].iter().any(|&at| self.large.position(at).is_some())
            || self.small.held.iter().filter(is_near).count() >= DENSE
    }

    /// Reads within one page. Returns how many bytes there were.
    pub fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let blocks = if self.is_dense_at(offset) { &mut self.large } else { &mut self.small };
        io::Read::read(&mut blocks.from(&self.file, offset)?, buffer)
    }
}
