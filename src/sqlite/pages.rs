//! Reads a table's rows straight from its pages, several times as fast as SQLite steps through them.
//!
//! It knows only plain rows on sound pages, as https://sqlite.org/fileformat2.html lays them out. At
//! anything else it stops, and SQLite goes on from the same row.

use super::batch::Batch;
use super::wire::Cell;

/// Fills the buffer from this offset of the file, or says that it cannot.
pub type ReadAt = dyn FnMut(u64, &mut [u8]) -> bool;

const INTERIOR: u8 = 5;
const LEAF: u8 = 13;
/// SQLite's own limit. It also ends a circle of pages.
const MAX_DEPTH: usize = 20;
/// A row that does not leave this much of its page free goes on in other pages.
const LEAF_OVERHEAD: usize = 35;
/// No table of events has more columns.
const MAX_FIELDS: usize = 64;
/// A number of any length is read as eight bytes, so a page's buffer has these after it.
const PADDING: usize = 8;

/// Where a table's rows are, and which of their fields are wanted.
pub struct Layout {
    root_page: u32,
    /// For each wanted column, its position in a row, or `None` for one that reads as NULL.
    fields: Vec<Option<usize>>,
    fields_needed: usize,
}

impl Layout {
    pub fn new(root_page: u32, fields: Vec<Option<usize>>) -> Self {
        Self { root_page, fields_needed: fields.iter().flatten().max().map_or(0, |last| last + 1), fields }
    }
}

pub struct Pages {
    read_at: Box<ReadAt>,
    page_bytes: usize,
}

#[inline(always)]
fn varint(bytes: &[u8], at: &mut usize) -> Option<u64> {
    let mut number = 0;
    for _ in 0..8 {
        let byte = *bytes.get(*at)?;
        *at += 1;
        number = number << 7 | u64::from(byte & 0x7F);
        if byte < 0x80 {
            return Some(number);
        }
    }
    *at += 1;
    Some(number << 8 | u64::from(*bytes.get(*at - 1)?))
}

fn big_endian<const N: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    Some(bytes.get(at..)?.first_chunk::<N>()?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

const NUMBER_BYTES: [u8; 10] = [0, 1, 2, 3, 4, 6, 8, 8, 0, 0];

#[inline(always)]
fn value_bytes(serial_type: u64) -> Option<u32> {
    match serial_type {
        0..10 => Some(NUMBER_BYTES[serial_type as usize].into()),
        12..0x4_0000 => Some((serial_type as u32 - 12) / 2),
        _ => None,
    }
}

/// `value` goes on for at least [`PADDING`] bytes more than its type says. Each kind of cell has a call
/// of its own, which keeps it in registers.
#[inline(always)]
fn add_cell(batch: &mut Batch, column: usize, serial_type: u32, value: &[u8]) {
    let word = value.first_chunk().map_or(0, |word| i64::from_be_bytes(*word));
    match serial_type {
        0 => batch.add(column, Cell::Null),
        7 => match f64::from_bits(word as u64) {
            number if number.is_nan() => batch.add(column, Cell::Null),
            number => batch.add(column, Cell::Int(number.round() as i64)),
        },
        // One case for all integers, whose sizes change from row to row. Types 8 and 9 are 0 and 1.
        1..10 => {
            let stored = word.wrapping_shr(64 - 8 * u32::from(NUMBER_BYTES[serial_type as usize]));
            batch.add(column, Cell::Int(if serial_type < 8 { stored } else { i64::from(serial_type) - 8 }))
        }
        _ => batch.add(column, Cell::Text(&value[..(serial_type as usize - 12) / 2])),
    }
}

/// `rest` is the page from the row's record on, and `length` the record's.
#[inline]
fn take_row(
    id: i64,
    (rest, length): (&[u8], usize),
    layout: &Layout,
    fields: &mut [(u32, u32); MAX_FIELDS],
    batch: &mut Batch,
) -> Option<bool> {
    let mut at = 0;
    let header = rest.get(..usize::try_from(varint(rest, &mut at)?).ok()?)?;
    let (mut start, mut count) = (header.len() as u32, 0);
    while at < header.len() {
        let serial_type = match header[at] {
            short @ ..0x80 => {
                at += 1;
                short.into()
            }
            _ => varint(header, &mut at)?,
        };
        *fields.get_mut(count)? = (serial_type as u32, start);
        (start, count) = (start + value_bytes(serial_type)?, count + 1);
    }
    // A row from before a column was added lacks it, and SQLite knows the default.
    (start as usize == length && length + PADDING <= rest.len() && count >= layout.fields_needed)
        .then_some(())?;
    batch.start_row(id)?;
    for (column, field) in layout.fields.iter().enumerate() {
        let (serial_type, start) = field.map_or((0, 0), |field| fields[field % MAX_FIELDS]);
        add_cell(batch, column, serial_type, &rest[start as usize..]);
    }
    Some(batch.is_full())
}

impl Pages {
    /// `None` unless the file's text is UTF-8 and its pages are used whole.
    pub fn new(mut read_at: Box<ReadAt>, page_bytes: u64) -> Option<Self> {
        let mut header = [0; 60];
        let is_plain = read_at(0, &mut header) && header[20] == 0 && big_endian::<4>(&header, 56) == Some(1);
        (is_plain && page_bytes >= 512).then_some(Self { read_at, page_bytes: page_bytes as usize })
    }

    /// Adds rows from the batch's next one on. Says whether it is full, or `None` where SQLite must go on.
    pub fn fill(&mut self, layout: &Layout, batch: &mut Batch) -> Option<bool> {
        self.walk(layout.root_page as usize, layout, batch, &mut vec![Vec::new(); MAX_DEPTH])
    }

    /// `buffers` has one for each level of the tree from here down.
    fn walk(
        &mut self,
        number: usize,
        layout: &Layout,
        batch: &mut Batch,
        buffers: &mut [Vec<u8>],
    ) -> Option<bool> {
        let (page, below) = buffers.split_first_mut()?;
        page.resize(self.page_bytes + PADDING, 0);
        // The first page holds the schema.
        (number > 1
            && (self.read_at)((number as u64 - 1) * self.page_bytes as u64, &mut page[..self.page_bytes]))
        .then_some(())?;
        let cells = big_endian::<2>(page, 3).filter(|&cells| cells > 0)?;
        let cell_at = |header_bytes: usize, index: usize| big_endian::<2>(page, header_bytes + 2 * index);
        match page[0] {
            LEAF => {
                // Each field of a row: its serial type, and where its value starts.
                let mut fields = [(0, 0); MAX_FIELDS];
                // Only the page on which a batch starts has rows that were taken already.
                for index in 0..cells {
                    let mut at = cell_at(8, index)?;
                    let (length, id) = (varint(page, &mut at)?, varint(page, &mut at)? as i64);
                    if batch.rows == 0 && id < batch.next_row && index + 1 < cells {
                        continue;
                    }
                    if id < batch.next_row {
                        return (batch.rows == 0 && id + 1 == batch.next_row).then_some(false);
                    }
                    (length <= (self.page_bytes - LEAF_OVERHEAD) as u64).then_some(())?;
                    if take_row(id, (page.get(at..)?, length as usize), layout, &mut fields, batch)? {
                        return Some(true);
                    }
                }
                Some(false)
            }
            INTERIOR => {
                for index in 0..cells {
                    let child = cell_at(12, index)?;
                    let last_id = varint(page, &mut (child + 4))? as i64;
                    if last_id < batch.next_row {
                        // Once rows are being taken, every further page must hold later ones.
                        (batch.rows == 0).then_some(())?;
                    } else if self.walk(big_endian::<4>(page, child)?, layout, batch, below)? {
                        return Some(true);
                    }
                }
                self.walk(big_endian::<4>(page, 8)?, layout, batch, below)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;
    use rusqlite::types::Value;

    use super::super::Export;
    use super::super::wire::{self, Cell};

    /// A table of calls with every kind of value, ids with gaps, and maybe rows that only SQLite can read.
    fn database(seed: u64, is_plain: bool) -> tempfile::NamedTempFile {
        let (file, mut random) = (tempfile::NamedTempFile::new().unwrap(), fastrand::Rng::with_seed(seed));
        let database = Connection::open(file.path()).unwrap();
        let page_bytes = [512, 4096, 65536][seed as usize % 3];
        database
            .execute_batch(&format!(
                "PRAGMA page_size = {page_bytes}; BEGIN; CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
                 CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (end, unread, START, globalTid REAL, nameId)"
            ))
            .unwrap();
        for row in 0..2000 {
            let id = row * 3 - 100 + random.i64(0..3);
            let values = [(); 5].map(|()| match random.u8(..8) {
                0 => Value::Null,
                1 => Value::Real(random.f64() * 1e6 - 5e5),
                2 => Value::Text("é".repeat(random.usize(..30))),
                3 if !is_plain && random.u8(..50) == 0 => Value::Blob(vec![7; 70_000]),
                _ => Value::Integer(random.i64(..) >> random.u32(..64)),
            });
            let insert = format!(
                "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME (rowid, end, unread, start, globalTid, nameId) VALUES ({id}, ?, ?, ?, ?, ?)"
            );
            database.execute(&insert, rusqlite::params_from_iter(values)).unwrap();
            if !is_plain && row == 700 {
                database
                    .execute_batch("ALTER TABLE CUPTI_ACTIVITY_KIND_RUNTIME ADD returnValue DEFAULT 5")
                    .unwrap();
            }
        }
        database
            .execute_batch("DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE rowid % 1000 < 200; COMMIT")
            .unwrap();
        file
    }

    /// The cells of the rows, and how many rows came straight from the pages.
    fn rows(mut export: Export) -> (Vec<u8>, u64) {
        let mut stream = Vec::new();
        while let Some((chunk, _)) = export.next_chunk() {
            stream.extend_from_slice(chunk);
        }
        let mut frames = &stream[wire::NSIGHT_MAGIC.len()..];
        let frames = std::iter::from_fn(|| wire::read_frame(&mut frames));
        (
            frames.filter(|(kind, _)| *kind < wire::SIZES).flat_map(|(_, cells)| cells).copied().collect(),
            export.rows_from_pages,
        )
    }

    #[test]
    fn pages_give_the_rows_that_sqlite_gives() {
        for (seed, is_plain) in (0..6).flat_map(|seed| [(seed, true), (seed, false)]) {
            let file = database(seed, is_plain);
            let open = || Export::open_file(file.path()).unwrap().in_strides(17);
            let ((fast, from_pages), (plain, _)) = (rows(open()), rows(open().without_pages()));
            assert!(fast == plain, "seed {seed}");
            let mut cells = &plain[..];
            let count = std::iter::from_fn(|| Cell::read(&mut cells)).count() as u64 / 6;
            assert!(count > 1000 && from_pages > 0);
            assert_eq!(from_pages == count, is_plain, "seed {seed}");
        }
    }
}
