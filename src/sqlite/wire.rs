//! The stream of rows. It never leaves the program, so it has no version.
//!
//! After one of the two magic texts come frames: a byte for the kind, four for the length, and cells.

pub const NSIGHT_MAGIC: &[u8] = b"longpole-nsight-rows\0";
pub const ROCPD_MAGIC: &[u8] = b"longpole-rocpd-rows\0";

pub const USE_ROCPROFV3: &str =
    "Record with `rocprofv3 --runtime-trace -- COMMAND`, and open the .db file that it writes.";

// Kinds below these are positions in `tables::PLANS`, and hold that table's rows.

/// Pairs of a position in `tables::PLANS` and how many rows that table has at most.
pub const SIZES: u8 = 251;
/// One text: how much of the file is missing.
pub const CUT: u8 = 252;
/// Pairs of a string's id and its text, sent before the rows that first use them.
pub const STRINGS: u8 = 253;
/// One text: what could not be read.
pub const DAMAGE: u8 = 254;
/// One text: why the file is no export.
pub const REFUSAL: u8 = 255;

pub const FRAME_HEAD: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Text(&'a [u8]),
}

const NULL: u8 = 253;
const WIDE: u8 = 254;
const TEXT: u8 = 255;

impl<'a> Cell<'a> {
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.push(NULL),
            Self::Int(number) => {
                // Without a branch on the size, which a column changes from row to row.
                let is_small = (number as u64) < u64::from(NULL);
                let mut bytes = [if is_small { number as u8 } else { WIDE }; 9];
                bytes[1..].copy_from_slice(&number.to_le_bytes());
                out.extend_from_slice(&bytes);
                out.truncate(out.len() - 8 * usize::from(is_small));
            }
            Self::Text(text) => {
                out.push(TEXT);
                out.extend_from_slice(&(text.len() as u32).to_le_bytes());
                out.extend_from_slice(text);
            }
        }
    }

    /// Takes a cell off the front of `bytes`.
    #[inline]
    pub fn read(bytes: &mut &'a [u8]) -> Option<Self> {
        let (&tag, rest) = bytes.split_first()?;
        let (cell, rest) = match tag {
            NULL => (Self::Null, rest),
            WIDE => rest
                .split_first_chunk()
                .map(|(number, rest)| (Self::Int(i64::from_le_bytes(*number)), rest))?,
            TEXT => {
                let (length, rest) = rest.split_first_chunk()?;
                rest.split_at_checked(u32::from_le_bytes(*length) as usize)
                    .map(|(text, rest)| (Self::Text(text), rest))?
            }
            small => (Self::Int(small.into()), rest),
        };
        *bytes = rest;
        Some(cell)
    }

    #[inline]
    pub fn int(self) -> Option<i64> {
        if let Self::Int(number) = self { Some(number) } else { None }
    }

    pub fn text(self) -> Option<std::borrow::Cow<'a, str>> {
        if let Self::Text(text) = self { Some(String::from_utf8_lossy(text)) } else { None }
    }
}

pub fn write_frame(out: &mut Vec<u8>, kind: u8, cells: &[u8]) {
    out.push(kind);
    out.extend_from_slice(&(cells.len() as u32).to_le_bytes());
    out.extend_from_slice(cells);
}

/// Takes a frame off the front of `bytes`, if it is all there.
pub fn read_frame<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (&[kind, a, b, c, d], rest) = bytes.split_first_chunk::<FRAME_HEAD>()?;
    let (cells, rest) = rest.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize)?;
    *bytes = rest;
    Some((kind, cells))
}
