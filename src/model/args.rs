//! Every argument of every event, in a few bytes each: the keys are stored once per distinct list,
//! and each value is one variable-length integer.

use super::{Id, IdVec, Map, Sym, define_id};

define_id!(/** A list of argument keys. */ Shape);

/// One event's arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Args(pub(super) u32);

impl Args {
    pub const NONE: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// A whole word for the tag lets the scanner copy values in two aligned moves.
#[repr(u64)]
pub enum ArgValue {
    Int(i64),
    Text(Sym),
    /// Any other JSON value as it was written: a fraction, a huge integer, a list, `null`.
    Json(Sym),
}

#[derive(Debug, Default)]
pub struct ArgStore {
    shapes: IdVec<Shape, Box<[Sym]>>,
    known: Map<Box<[Sym]>, Shape>,
    bytes: Vec<u8>,
}

const INT: u64 = 0;
const TEXT: u64 = 1;
const JSON: u64 = 2;
/// An integer too wide to share a word with its tag follows on its own.
const WIDE: u64 = 3;

impl ArgStore {
    pub fn shape(&mut self, keys: &[Sym]) -> Shape {
        if let Some(&shape) = self.known.get(keys) {
            return shape;
        }
        let shape = self.shapes.push(keys.into());
        self.known.insert(keys.into(), shape);
        shape
    }

    /// The keys of each shape, in the order of their ids.
    pub fn shapes(&self) -> impl Iterator<Item = &[Sym]> {
        self.shapes.iter().map(|keys| &**keys)
    }

    pub fn keys(&self, shape: Shape) -> &[Sym] {
        &self.shapes[shape]
    }

    /// `values` has one value for each of the shape's keys.
    #[inline]
    pub fn push(&mut self, shape: Shape, values: &[ArgValue]) -> Args {
        debug_assert_eq!(self.shapes[shape].len(), values.len());
        let Ok(args) = u32::try_from(self.bytes.len() + 1).map(Args) else { return Args::NONE };
        self.write(shape.index() as u64);
        for value in values {
            match *value {
                ArgValue::Int(number) => {
                    let zigzag = ((number << 1) ^ (number >> 63)) as u64;
                    if zigzag >> 62 == 0 {
                        self.write(zigzag << 2 | INT);
                    } else {
                        self.write(WIDE);
                        self.write(number as u64);
                    }
                }
                ArgValue::Text(sym) => self.write((sym.index() as u64) << 2 | TEXT),
                ArgValue::Json(sym) => self.write((sym.index() as u64) << 2 | JSON),
            }
        }
        args
    }

    /// Far quicker than reading the values too.
    pub fn shape_of(&self, args: Args) -> Option<Shape> {
        let mut at = (args.0 as usize).checked_sub(1)?;
        Some(Shape::at(self.read(&mut at) as usize))
    }

    /// Whether each shape has a wanted key.
    pub fn shapes_with(&self, is_wanted: impl Fn(Sym) -> bool) -> IdVec<Shape, bool> {
        self.shapes.iter().map(|keys| keys.iter().any(|&key| is_wanted(key))).collect()
    }

    /// Slower than [`Self::push`], for a reader that does not keep shapes.
    pub fn push_pairs(&mut self, pairs: &[(Sym, ArgValue)]) -> Args {
        let (keys, values): (Vec<Sym>, Vec<ArgValue>) = pairs.iter().copied().unzip();
        self.push_listed(&keys, &values)
    }

    pub fn push_listed(&mut self, keys: &[Sym], values: &[ArgValue]) -> Args {
        if keys.is_empty() {
            return Args::NONE;
        }
        let shape = self.shape(keys);
        self.push(shape, values)
    }

    pub fn get(&self, args: Args) -> impl Iterator<Item = (Sym, ArgValue)> + '_ {
        let mut at = (args.0 as usize).saturating_sub(1);
        let keys: &[Sym] =
            if args == Args::NONE { &[] } else { &self.shapes[Shape::at(self.read(&mut at) as usize)] };
        keys.iter().map(move |&key| {
            let word = self.read(&mut at);
            let payload = word >> 2;
            let value = match word & 3 {
                INT => ArgValue::Int((payload >> 1) as i64 ^ -((payload & 1) as i64)),
                TEXT => ArgValue::Text(Sym::at(payload as usize)),
                JSON => ArgValue::Json(Sym::at(payload as usize)),
                _ => ArgValue::Int(self.read(&mut at) as i64),
            };
            (key, value)
        })
    }

    pub(super) fn bytes_mut(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    pub fn memory(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    fn write(&mut self, word: u64) {
        if word >> 28 == 0 {
            // Without a branch on the length: spread the bits, write four bytes and keep those in use.
            let spread =
                (word & 0x7F) | (word << 1 & 0x7F00) | (word << 2 & 0x7F_0000) | (word << 3 & 0x7F00_0000);
            let extra = (spread | 1).ilog2() as usize / 8;
            let continued = 0x80_8080_u32 & ((1 << (8 * extra)) - 1);
            self.bytes.extend_from_slice(&(spread as u32 | continued).to_le_bytes());
            return self.bytes.truncate(self.bytes.len() - 3 + extra);
        }
        self.write_long(word);
    }

    #[inline(never)]
    fn write_long(&mut self, mut word: u64) {
        while word >= 0x80 {
            self.bytes.push(word as u8 | 0x80);
            word >>= 7;
        }
        self.bytes.push(word as u8);
    }

    fn read(&self, at: &mut usize) -> u64 {
        let (mut word, mut shift) = (0, 0);
        loop {
            let byte = self.bytes[*at];
            *at += 1;
            word |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return word;
            }
            shift += 7;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_as_they_went_in() {
        let numbers = [
            0,
            -1,
            15,
            16,
            127,
            2048,
            300_000,
            (1 << 25) - 1,
            1 << 25,
            1 << 61,
            -(1 << 61) - 1,
            i64::MAX,
            i64::MIN,
        ]
        .map(ArgValue::Int);
        let values = [&numbers[..], &[ArgValue::Text(Sym::at(70_000)), ArgValue::Json(Sym::at(0))]].concat();
        let keys: Vec<_> = (0..values.len()).map(Sym::at).collect();
        let mut store = ArgStore::default();
        let shape = store.shape(&keys);
        let args = store.push(shape, &values);
        assert_eq!(store.get(args).unzip(), (keys, values));
        assert_eq!(store.get(Args::NONE).count(), 0);
    }
}
