//! What a finding's fix would gain.

use super::Subject;
use crate::analysis::classes::Class;
use crate::model::{Nanos, OpId};

#[derive(Clone, Debug)]
pub enum Fix {
    NoHostOverhead,
    NoSyncs,
    FreeCommunication,
    /// These operations, twice as fast.
    Halve(Vec<OpId>, Option<Class>),
    /// These operations, gone.
    Remove(Vec<OpId>),
    /// The finding's own time on the path is what there is to gain.
    AsUsual,
    Unknowable,
}

impl Fix {
    /// Completes "… shorter, ".
    pub fn assumption(&self) -> &'static str {
        match self {
            Self::NoHostOverhead => "without this host time",
            Self::NoSyncs => "if the host did not wait",
            Self::FreeCommunication => "if communication were wholly hidden",
            Self::Halve(..) => "if these kernels ran twice as fast",
            Self::Remove(_) => "if these copies were wholly hidden",
            Self::AsUsual => "if these steps took their usual time",
            Self::Unknowable => "",
        }
    }

    pub(super) fn gain(&self, _subject: &Subject<'_>, on_path: Nanos) -> Option<Nanos> {
        match self {
            Self::Unknowable => None,
            Self::Halve(..) => Some(on_path / 2),
            _ => Some(on_path),
        }
    }
}
