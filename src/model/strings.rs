use std::hash::{BuildHasher, Hasher};
use std::ops::Index;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Id, define_id};

define_id!(/** Interned text: equal ids mean equal text. */ Sym);

/// Every distinct text of a trace, stored once.
#[derive(Debug)]
pub struct Strings {
    text: String,
    /// Where each string starts in `text`, and where the last ends.
    bounds: Vec<usize>,
    /// Whether each string is free of backslashes and control characters.
    plain: Vec<bool>,
    table: HashTable<Sym>,
    hasher: RandomState,
}

impl Default for Strings {
    fn default() -> Self {
        Self {
            text: String::new(),
            bounds: vec![0],
            plain: Vec::new(),
            table: HashTable::new(),
            hasher: RandomState::default(),
        }
    }
}

fn hash(state: &RandomState, bytes: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    hasher.write(bytes);
    hasher.finish()
}

/// As `==`, which in WebAssembly goes byte by byte.
#[inline(always)]
fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    let word = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes);
    a.len() == b.len()
        && match a.last_chunk().zip(b.last_chunk()) {
            Some((a_end, b_end)) => {
                let words = a.as_chunks().0.iter().zip(b.as_chunks().0);
                words.fold(word(a_end) ^ word(b_end), |differs, (a, b)| differs | (word(a) ^ word(b))) == 0
            }
            None => a.iter().zip(b).all(|(a, b)| a == b),
        }
}

impl Strings {
    /// Takes bytes so that a reader need not validate text that it has seen before.
    #[inline(always)]
    pub fn find(&self, bytes: &[u8]) -> Option<Sym> {
        self.table.find(hash(&self.hasher, bytes), |&sym| same_bytes(self.bytes(sym), bytes)).copied()
    }

    /// Finds only text with no backslash or control character, which escaping leaves unchanged.
    #[inline]
    pub fn find_plain(&self, bytes: &[u8]) -> Option<Sym> {
        self.find(bytes).filter(|sym| self.plain[sym.index()])
    }

    pub fn intern(&mut self, text: &str) -> Sym {
        if let Some(known) = self.find(text.as_bytes()) {
            return known;
        }
        let sym = Sym::at(self.len());
        self.text.push_str(text);
        self.bounds.push(self.text.len());
        self.plain.push(!text.bytes().any(|byte| byte < b' ' || byte == b'\\'));
        let Self { text: all, bounds, table, hasher, .. } = self;
        table.insert_unique(hash(hasher, text.as_bytes()), sym, |old| {
            hash(hasher, &all.as_bytes()[bounds[old.index()]..bounds[old.index() + 1]])
        });
        sym
    }

    #[inline]
    pub fn bytes(&self, sym: Sym) -> &[u8] {
        &self.text.as_bytes()[self.bounds[sym.index()]..self.bounds[sym.index() + 1]]
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn memory(&self) -> usize {
        self.text.len() + self.len() * 16
    }
}

impl Index<Sym> for Strings {
    type Output = str;
    fn index(&self, sym: Sym) -> &str {
        &self.text[self.bounds[sym.index()]..self.bounds[sym.index() + 1]]
    }
}

/// Something worked out once for each name, found again without hashing.
pub struct ByName<T> {
    /// One more than each name's position in `values`, or 0.
    places: Vec<u32>,
    values: Vec<T>,
}

impl<T> ByName<T> {
    pub fn new(strings: &Strings) -> Self {
        Self { places: vec![0; strings.len()], values: Vec::new() }
    }

    #[inline]
    pub fn entry(&mut self, name: Sym, make: impl FnOnce() -> T) -> &mut T {
        let place = &mut self.places[name.index()];
        if *place == 0 {
            self.values.push(make());
            *place = self.values.len() as u32;
        }
        &mut self.values[*place as usize - 1]
    }
}
