//! Sorts events while their file is still being read, and while they are still in the cache.

const BATCH: usize = 1 << 15;
/// An event further out of place than this starts a new run.
const REACH: usize = 4 * BATCH;

/// Keeps a list that grows roughly in order as a few sorted runs, which a stable sort then only merges.
#[derive(Default)]
pub struct Runs {
    /// The latest run.
    start: usize,
    end: usize,
}

impl Runs {
    /// Takes in the new items, once there are enough. Equal ones keep their order.
    #[inline]
    pub fn extend<T, Key: Ord>(&mut self, items: &mut [T], key: impl Fn(&T) -> Key + Copy) {
        if items.len() >= self.end + BATCH {
            self.merge(items, key);
        }
    }

    #[inline(never)]
    fn merge<T, Key: Ord>(&mut self, items: &mut [T], key: impl Fn(&T) -> Key + Copy) {
        items[self.end..].sort_by_key(key);
        let least = key(&items[self.end]);
        let in_place = self.start + items[self.start..self.end].partition_point(|item| key(item) <= least);
        if self.end - in_place > REACH {
            self.start = self.end;
        } else {
            items[in_place..].sort_by_key(key);
        }
        self.end = items.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_tables_in_rough_order_end_as_a_few_runs_with_ties_in_their_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut runs, mut items) = (Runs::default(), Vec::new());
        for arrival in 0..8 * BATCH {
            items.push((arrival % (6 * BATCH) / 3 + random.usize(..2_000), arrival));
            runs.extend(&mut items, |item| item.0);
        }
        assert_eq!(items.chunk_by(|a, b| a < b).count(), 2);
    }
}
