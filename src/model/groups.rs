use std::marker::PhantomData;
use std::ops::Index;

use super::{Id, define_id};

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
        pairs.clone().for_each(|(owner, item)| {
            starts[owner.index() + 2] += 1;
            filler = Some(item);
        });
        for index in 2..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut items = filler.map_or_else(Vec::new, |item| vec![item; starts[owners + 1] as usize]);
        pairs.for_each(|(owner, item)| {
            let next = &mut starts[owner.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        });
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

define_id!(/** An owner's place among those that have items. */ Rank);

/// The same where most owners have no items, at under two bits for each of those.
pub struct SparseGroups<I, T> {
    /// For 32 owners at a time: which have items, and how many before them do.
    present: Vec<(u32, u32)>,
    groups: Groups<Rank, T>,
    owner: PhantomData<I>,
}

#[inline]
fn rank_of(present: &[(u32, u32)], owner: usize) -> Option<Rank> {
    let ((bits, before), own) = (present[owner / 32], 1 << (owner % 32));
    (bits & own != 0).then(|| Rank::at((before + (bits & (own - 1)).count_ones()) as usize))
}

impl<I: Id, T: Copy> SparseGroups<I, T> {
    /// Items keep their order within an owner.
    pub fn new(owners: usize, pairs: &[(I, T)]) -> Self {
        let mut present = vec![(0_u32, 0); owners.div_ceil(32)];
        pairs.iter().for_each(|(owner, _)| present[owner.index() / 32].0 |= 1 << (owner.index() % 32));
        let mut count = 0;
        for (bits, before) in &mut present {
            (*before, count) = (count, count + bits.count_ones());
        }
        let ranked =
            pairs.iter().filter_map(|&(owner, item)| Some((rank_of(&present, owner.index())?, item)));
        Self { groups: Groups::new(count as usize, ranked), present, owner: PhantomData }
    }
}

impl<I: Id, T> Index<I> for SparseGroups<I, T> {
    type Output = [T];
    #[inline]
    fn index(&self, owner: I) -> &[T] {
        rank_of(&self.present, owner.index()).map_or(&[], |rank| &self.groups[rank])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::OpId;

    #[test]
    fn each_owner_has_its_own_items_in_their_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let owners = random.usize(1..200);
            let pairs: Vec<_> =
                (0..random.usize(..150)).map(|item| (OpId::at(random.usize(..owners)), item)).collect();
            let (dense, sparse) =
                (Groups::new(owners, pairs.iter().copied()), SparseGroups::new(owners, &pairs));
            for owner in (0..owners).map(OpId::at) {
                let own: Vec<_> = pairs.iter().filter(|pair| pair.0 == owner).map(|pair| pair.1).collect();
                assert_eq!((&dense[owner], &sparse[owner]), (&own[..], &own[..]));
            }
        }
    }
}
