//! A rank's dependency graph, contracted to the points where its collectives begin and end and
//! where chains of work fork and join.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::analysis::path::Cause;
use crate::model::*;

define_id!(/** Joints follow their time, and every bone leads to a later joint. */ JointId);

/// Something that takes time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub name: String,
    pub cause: Cause,
    /// A GPU operation or host code, and no delay between them.
    pub is_work: bool,
    /// For a GPU operation, how often it ran in the whole trace, and for how long.
    pub calls: u32,
    pub total: Nanos,
}

impl Activity {
    pub fn is_host_work(&self) -> bool {
        self.is_work && self.cause == Cause::Host
    }

    pub fn is_operation(&self) -> bool {
        self.is_work && self.cause != Cause::Host
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    /// A position in [`Skeleton::activities`].
    pub activity: u32,
    pub time: Nanos,
}

/// A chain of work that must be done between two joints.
#[derive(Clone, Copy)]
pub struct Bone<'a> {
    pub from: JointId,
    /// Longest first.
    pub pieces: &'a [Piece],
}

/// Lists lie end to end, and each owner holds the position at which its own ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Skeleton {
    pub activities: Vec<Activity>,
    joints: Vec<(Nanos, u32)>,
    bones: Vec<(JointId, u32)>,
    pieces: Vec<Piece>,
    /// Where the rank's last GPU operation ends.
    pub last: Option<JointId>,
}

fn own<T>(owners: &[(T, u32)], index: usize) -> Range<usize> {
    index.checked_sub(1).map_or(0, |before| owners[before].1 as usize)..owners[index].1 as usize
}

impl Skeleton {
    /// Adds a bone into the joint that is added next.
    pub fn push_bone(&mut self, from: JointId, pieces: &[Piece]) {
        self.pieces.extend(pieces);
        self.bones.push((from, self.pieces.len() as u32));
    }

    pub fn push_joint(&mut self, time: Nanos) {
        self.joints.push((time, self.bones.len() as u32));
    }

    pub fn joints(&self) -> impl ExactSizeIterator<Item = JointId> + use<> {
        (0..self.joints.len()).map(JointId::at)
    }

    pub fn time(&self, joint: JointId) -> Nanos {
        self.joints[joint.index()].0
    }

    /// The one that held the joint up comes first.
    pub fn bones_into(&self, joint: JointId) -> impl Iterator<Item = Bone<'_>> {
        own(&self.joints, joint.index())
            .map(|bone| Bone { from: self.bones[bone].0, pieces: &self.pieces[own(&self.bones, bone)] })
    }

    pub fn activity(&self, piece: &Piece) -> &Activity {
        &self.activities[piece.activity as usize]
    }

    pub fn host_work(&self) -> Nanos {
        self.pieces.iter().filter(|piece| self.activity(piece).is_host_work()).map(|piece| piece.time).sum()
    }

    pub fn runs_between(&self, from: JointId, to: JointId) -> bool {
        from <= to && to.index() < self.joints.len()
    }

    pub fn is_sound(&self) -> bool {
        fn ends_fit<T>(owners: &[(T, u32)], items: usize) -> bool {
            owners.is_sorted_by_key(|owner| owner.1)
                && owners.last().is_none_or(|last| last.1 as usize <= items)
        }
        let fits = |piece: &Piece| (piece.activity as usize) < self.activities.len() && piece.time.0 >= 0;
        ends_fit(&self.joints, self.bones.len())
            && ends_fit(&self.bones, self.pieces.len())
            && self.pieces.iter().all(fits)
            && self.joints.is_sorted_by_key(|joint| joint.0)
            && self.last.is_some_and(|last| last.index() < self.joints.len())
            && self.joints().all(|joint| self.bones_into(joint).all(|bone| bone.from < joint))
    }
}
