//! What the scanner has learnt of the file's layout.
//!
//! A profiler writes the same keys in the same order, with the same white space, millions of times.
//! Each sequence of keys seen so far is a path in a tree, and each step of it remembers the exact
//! text that led on to the next. Comparing that text replaces reading it.

use crate::model::{ArgValue, Id, IdVec, Map, Shape, Sym, define_id};

define_id!(StepId);

/// What the value at a step means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Start,
    Phase,
    Category,
    Name,
    Process,
    Thread,
    Time,
    Duration,
    FlowId,
    Ignored,
    ArgsOpen,
    Arg(Sym),
    ArgsClose,
    End,
}

/// Bytes to compare with the text ahead.
#[derive(Clone, Default)]
pub struct Literal {
    /// The first sixteen bytes, and a mask of those in use: most literals need no more.
    head: u128,
    mask: u128,
    bytes: Vec<u8>,
}

impl Literal {
    pub fn set(&mut self, bytes: &[u8]) {
        let used = bytes.len().min(16);
        let mut head = [0; 16];
        head[..used].copy_from_slice(&bytes[..used]);
        self.head = u128::from_le_bytes(head);
        self.mask = u128::MAX.checked_shr(128 - 8 * used as u32).unwrap_or(0);
        self.bytes.clear();
        self.bytes.extend_from_slice(bytes);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// May say no near the end of `text`, where the caller's slow way will do.
    #[inline(always)]
    pub fn begins(&self, text: &[u8]) -> bool {
        let Some(head) = text.first_chunk::<16>() else { return false };
        if u128::from_le_bytes(*head) & self.mask != self.head {
            return false;
        }
        match self.bytes.len() {
            ..=16 => true,
            length @ ..=32 => {
                text.get(..length).and_then(<[u8]>::last_chunk::<16>) == self.bytes.last_chunk()
            }
            _ => text.starts_with(&self.bytes),
        }
    }
}

pub struct Step {
    pub slot: Slot,
    pub in_args: bool,
    parent: Option<StepId>,
    /// The text that has followed this step's value, and where each led. The latest is first.
    next: Vec<(Literal, StepId)>,
    /// The last value here, as written and as read.
    pub last_value: Option<(Literal, ArgValue)>,
    /// The keys of the arguments on the path, once an event has ended here.
    pub shape: Option<Shape>,
}

pub struct Layout {
    pub steps: IdVec<StepId, Step>,
    children: Map<(StepId, Slot), StepId>,
}

const GUESSES_PER_STEP: usize = 8;

impl Default for Layout {
    fn default() -> Self {
        let start = Step {
            slot: Slot::Start,
            in_args: false,
            parent: None,
            next: Vec::new(),
            last_value: None,
            shape: None,
        };
        Self { steps: vec![start].into(), children: Map::default() }
    }
}

impl Layout {
    pub fn start() -> StepId {
        StepId::at(0)
    }

    /// The next step and the length of the text before its value, if that text was seen before.
    #[inline(always)]
    pub fn guess(&mut self, step: StepId, text: &[u8]) -> Option<(StepId, usize)> {
        let guesses = &mut self.steps[step].next;
        let rank = guesses.iter().position(|(literal, _)| literal.begins(text))?;
        let (literal, next) = &guesses[rank];
        let found = (*next, literal.len());
        if rank > 1 {
            guesses.swap(rank, rank - 1);
        }
        Some(found)
    }

    /// The step after `parent` for `slot`. `literal` is the text that led there, if worth keeping.
    pub fn learn(&mut self, parent: StepId, slot: Slot, literal: Option<&[u8]>) -> StepId {
        let in_args = matches!(slot, Slot::ArgsOpen | Slot::Arg(_));
        let step =
            Step { slot, in_args, parent: Some(parent), next: Vec::new(), last_value: None, shape: None };
        let child = *self.children.entry((parent, slot)).or_insert_with(|| self.steps.push(step));
        if let Some(bytes) = literal {
            let mut literal = Literal::default();
            literal.set(bytes);
            let guesses = &mut self.steps[parent].next;
            guesses.retain(|(known, _)| known.bytes != bytes);
            guesses.truncate(GUESSES_PER_STEP - 1);
            guesses.insert(0, (literal, child));
        }
        child
    }

    pub fn arg_keys(&self, end: StepId) -> Vec<Sym> {
        let path = std::iter::successors(Some(end), |&step| self.steps[step].parent);
        let mut keys: Vec<Sym> = path
            .filter_map(|step| if let Slot::Arg(key) = self.steps[step].slot { Some(key) } else { None })
            .collect();
        keys.reverse();
        keys
    }
}
