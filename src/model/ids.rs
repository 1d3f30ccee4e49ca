use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

/// A position in one kind of table.
pub trait Id: Copy {
    fn at(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Defines an [`Id`] of four bytes, as is its `Option`.
macro_rules! define_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $name(std::num::NonZeroU32);

        impl $crate::model::Id for $name {
            #[inline]
            fn at(index: usize) -> Self {
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(out, "{}({})", stringify!($name), $crate::model::Id::index(*self))
            }
        }
    };
}
pub(crate) use define_id;

define_id!(/** A host event. Ids follow thread, then start; an event precedes those inside it. */ HostId);
define_id!(/** A GPU operation. Ids follow start, then end. */ OpId);
define_id!(/** A runtime or driver API call. Ids follow start. */ CallId);
define_id!(ProcessId);
define_id!(ThreadId);
define_id!(DeviceId);
define_id!(StreamId);
define_id!(/** A node of a graph, the same in every replay. */ NodeId);

/// A vector indexed by one kind of [`Id`]. It also reads as a slice.
#[derive(Clone, Debug, PartialEq)]
pub struct IdVec<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> IdVec<I, T> {
    pub fn push(&mut self, item: T) -> I {
        self.0.push(item);
        I::at(self.0.len() - 1)
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I, T> {
        (0..self.0.len()).map(I::at)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + ExactSizeIterator + Clone {
        self.0.iter().enumerate().map(|(index, item)| (I::at(index), item))
    }

    pub fn as_slice(&self) -> &[T] {
        &self.0
    }

    pub fn as_vec_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<I, T> Default for IdVec<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for IdVec<I, T> {
    fn from(items: Vec<T>) -> Self {
        Self(items, PhantomData)
    }
}

impl<I, T> FromIterator<T> for IdVec<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<I, T> Deref for IdVec<I, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<I, T> DerefMut for IdVec<I, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<I: Id, T> Index<I> for IdVec<I, T> {
    type Output = T;
    #[inline]
    fn index(&self, id: I) -> &T {
        &self.0[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for IdVec<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.index()]
    }
}

/// Lists of items by owner, in two flat vectors.
#[derive(Debug)]
pub struct Groups<I, T> {
    starts: Vec<u32>,
    items: Vec<T>,
    owner: PhantomData<I>,
}

impl<I: Id, T: Copy> Groups<I, T> {
    /// Items keep their order within an owner. `pairs` is walked twice.
    pub fn new(owners: usize, pairs: impl Iterator<Item = (I, T)> + Clone) -> Self {
        let mut starts = vec![0_u32; owners + 2];
        let mut filler = None;
        for (owner, item) in pairs.clone() {
            starts[owner.index() + 2] += 1;
            filler = Some(item);
        }
        for index in 2..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut items = filler.map_or_else(Vec::new, |item| vec![item; starts[owners + 1] as usize]);
        for (owner, item) in pairs {
            let next = &mut starts[owner.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        Self { starts, items, owner: PhantomData }
    }
}

impl<I, T> Default for Groups<I, T> {
    fn default() -> Self {
        Self { starts: Vec::new(), items: Vec::new(), owner: PhantomData }
    }
}

impl<I: Id, T> Index<I> for Groups<I, T> {
    type Output = [T];
    #[inline]
    fn index(&self, owner: I) -> &[T] {
        &self.items[self.starts[owner.index()] as usize..self.starts[owner.index() + 1] as usize]
    }
}
