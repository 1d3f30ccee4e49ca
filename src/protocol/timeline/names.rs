//! Names for tracks and for what they hold. Their text is part of the URL fragment: never change it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Defines an id that is written as its kind's letter and an index.
macro_rules! lettered {
    ($(#[$doc:meta])* $name:ident, $kind:ident { $($(#[$about:meta])* $variant:ident $letter:literal),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $kind { $($(#[$about])* $variant),* }

        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name {
            pub kind: $kind,
            pub index: u32,
        }

        impl $kind {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn at(self, index: usize) -> $name {
                $name { kind: self, index: index as u32 }
            }

            fn letter(self) -> char {
                match self { $(Self::$variant => $letter),* }
            }
        }

        impl $name {
            pub fn parse(text: &str) -> Option<Self> {
                let kind = *$kind::ALL.iter().find(|kind| text.starts_with(kind.letter()))?;
                Some(Self { kind, index: text[1..].parse().ok()? })
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(out, "{}{}", self.kind.letter(), self.index)
            }
        }
    };
}

lettered! {
    /// Anything that can be selected.
    Item, ItemKind {
        Host 'h',
        Op 'g',
        Step 's',
        Layer 'l',
        /// A segment of the window's critical path.
        Segment 'p',
    }
}

lettered! {
    /// One track of a source.
    TrackId, TrackKind {
        Steps 'e',
        Path 'p',
        Layers 'l',
        Stream 's',
        /// Streams that share a track, by the first of them.
        Folded 'f',
        /// A thread's events, less its Python frames.
        Thread 't',
        Python 'y',
        Counter 'c',
    }
}

impl TrackKind {
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Stream | Self::Folded)
    }
}
