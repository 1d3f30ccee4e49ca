//! The zoom index: a track's events in lanes, within each of which none overlap.
//!
//! A lane holds four bytes for each event and a summary for each block of them. The events' times
//! stay where they are, so every query takes a function that looks them up.

use std::ops::Range;

use crate::units::{Nanos, Span};

const BLOCK: usize = 32;

/// What stands for a run of events.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The first of the longest events, and its duration.
    pub longest: u32,
    duration: Nanos,
    /// The sum of all the durations.
    pub busy: Nanos,
}

impl Summary {
    #[inline]
    fn of(id: u32, span: Span) -> Self {
        Self { longest: id, duration: span.length(), busy: span.length() }
    }

    #[inline]
    fn then(self, later: Self) -> Self {
        Self { busy: self.busy + later.busy, ..if later.duration > self.duration { later } else { self } }
    }
}

/// One event at least a bucket long, or all the shorter ones that start in one bucket.
#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    /// In the lane.
    pub positions: Range<usize>,
    pub span: Span,
    pub summary: Summary,
}

#[derive(Default)]
pub struct Lane {
    len: usize,
    /// By start, and so also by end. Empty for as long as each id is its own position.
    listed: Vec<u32>,
    blocks: Vec<Summary>,
}

impl Lane {
    /// Spans that follow one another, with ids from 0.
    pub fn of(spans: impl Iterator<Item = Span>) -> Self {
        let mut lane =
            Self { blocks: Vec::with_capacity(spans.size_hint().0.div_ceil(BLOCK)), ..Self::default() };
        spans.for_each(|span| lane.push(lane.len as u32, span));
        lane
    }

    #[inline(always)]
    fn push(&mut self, id: u32, span: Span) {
        let summary = Summary::of(id, span);
        match self.blocks.last_mut() {
            Some(block) if !self.len.is_multiple_of(BLOCK) => *block = block.then(summary),
            _ => self.blocks.push(summary),
        }
        if !self.listed.is_empty() {
            self.listed.push(id);
        } else if id as usize != self.len {
            self.listed.extend((0..self.len as u32).chain([id]));
        }
        self.len += 1;
    }

    #[inline]
    fn id(&self, position: usize) -> u32 {
        self.listed.get(position).copied().unwrap_or(position as u32)
    }

    /// Those at `positions`, as far as the lane goes.
    pub fn ids(&self, positions: Range<usize>) -> impl Iterator<Item = u32> + Clone + '_ {
        (positions.start..positions.end.min(self.len)).map(|position| self.id(position))
    }

    /// The first of `positions` whose event is not `before`.
    fn partition(&self, Range { mut start, mut end }: Range<usize>, before: impl Fn(u32) -> bool) -> usize {
        while start < end {
            let middle = start.midpoint(end);
            (start, end) = if before(self.id(middle)) { (middle + 1, end) } else { (start, middle) };
        }
        start
    }

    /// The same, in time that grows with the logarithm of its distance from the first.
    fn gallop(&self, Range { start, end }: Range<usize>, before: impl Fn(u32) -> bool) -> usize {
        let mut reach = 1;
        while start + reach < end && before(self.id(start + reach)) {
            reach *= 2;
        }
        self.partition(start + reach / 2..end.min(start + reach), before)
    }

    /// The positions of the events that lie in `window` or touch it.
    pub fn touching(&self, window: Span, span_of: &impl Fn(u32) -> Span) -> Range<usize> {
        let first = self.partition(0..self.len, |id| span_of(id).end < window.start);
        first..self.partition(first..self.len, |id| span_of(id).start <= window.end)
    }

    fn summarise(&self, positions: Range<usize>, span_of: &impl Fn(u32) -> Span) -> Option<Summary> {
        let mut position = positions.start;
        let parts = std::iter::from_fn(|| {
            let at = position;
            if at.is_multiple_of(BLOCK) && at + BLOCK <= positions.end {
                position += BLOCK;
                return Some(self.blocks[at / BLOCK]);
            }
            position += 1;
            (at < positions.end).then(|| Summary::of(self.id(at), span_of(self.id(at))))
        });
        parts.reduce(Summary::then)
    }

    /// The events that touch `window`, in at most two slices for each bucket.
    pub fn slices<'a>(
        &'a self,
        window: Span,
        bucket: Nanos,
        span_of: &'a impl Fn(u32) -> Span,
    ) -> impl Iterator<Item = Slice> + 'a {
        let Range { mut start, end } = self.touching(window, span_of);
        std::iter::from_fn(move || {
            let first = span_of(self.ids(start..end).next()?);
            let bucket_end = first.start - Nanos(first.start.0.rem_euclid(bucket.0)) + bucket;
            let mut next = self.gallop(start..end, |id| span_of(id).start < bucket_end).max(start + 1);
            // Only the last event to start in a bucket can be as long as one.
            if next > start + 1 && span_of(self.id(next - 1)).length() >= bucket {
                next -= 1;
            }
            let positions = std::mem::replace(&mut start, next)..next;
            let span = Span::new(first.start, span_of(self.id(next - 1)).end);
            Some(Slice { summary: self.summarise(positions.clone(), span_of)?, positions, span })
        })
    }

    /// The event at `time`, or else the longest within `tolerance`, which is the one drawn there.
    pub fn hit(&self, time: Nanos, tolerance: Nanos, span_of: &impl Fn(u32) -> Span) -> Option<u32> {
        let longest = |reach: Nanos| {
            self.summarise(self.touching(Span::new(time - reach, time + reach), span_of), span_of)
        };
        let visible = longest(Nanos::ZERO).filter(|under| under.duration >= tolerance / 4);
        Some(visible.or_else(|| longest(tolerance))?.longest)
    }
}

/// When each lane is next free, as the leaves of a tree.
///
/// An inner node is only a lower bound on its leaves. Lanes get no freer, so taking one need not
/// touch the tree: a search mends the nodes that mislead it.
struct Vacancies(Vec<Nanos>);

impl Vacancies {
    fn width(&self) -> usize {
        self.0.len() / 2
    }

    /// Takes the first lane from `lowest` on that is free for `span`.
    #[inline]
    fn take(&mut self, lowest: usize, span: Span) -> usize {
        loop {
            let width = self.width();
            let at_once = self.0.get(width + lowest).is_some_and(|&free| free <= span.start);
            let lane = if at_once { Some(lowest) } else { self.first_free(1, 0..width, lowest, span.start) };
            if let Some(lane) = lane {
                self.0[width + lane] = span.end;
                return lane;
            }
            let mut wider = vec![Nanos::MIN; 4 * width];
            wider[2 * width..3 * width].copy_from_slice(&self.0[width..]);
            self.0 = wider;
        }
    }

    fn first_free(&mut self, node: usize, lanes: Range<usize>, lowest: usize, time: Nanos) -> Option<usize> {
        if lanes.end <= lowest || self.0[node] > time {
            return None;
        }
        if lanes.len() == 1 {
            return Some(lanes.start);
        }
        let middle = lanes.start.midpoint(lanes.end);
        let found = self
            .first_free(2 * node, lanes.start..middle, lowest, time)
            .or_else(|| self.first_free(2 * node + 1, middle..lanes.end, lowest, time));
        self.0[node] = self.0[2 * node].min(self.0[2 * node + 1]);
        found
    }
}

/// Puts each event, given by start, in the first free lane.
pub struct Packer {
    lanes: Vec<Lane>,
    vacancies: Vacancies,
    /// For nested events, which go below the one around them: the end and the lane of those.
    around: Option<Vec<(Nanos, usize)>>,
}

impl Packer {
    pub fn new(nested: bool) -> Self {
        Self { lanes: Vec::new(), vacancies: Vacancies(vec![Nanos::MIN; 2]), around: nested.then(Vec::new) }
    }

    /// For `count` events that seldom overlap. Growing by doubling would leave outgrown copies behind.
    pub fn with_room(count: usize) -> Self {
        let (listed, blocks) = (Vec::with_capacity(count), Vec::with_capacity(count.div_ceil(BLOCK)));
        Self {
            lanes: Vec::from_iter((count > 0).then_some(Lane { len: 0, listed, blocks })),
            ..Self::new(false)
        }
    }

    #[inline]
    pub fn push(&mut self, id: u32, span: Span) {
        let lane = match &mut self.around {
            None => self.vacancies.take(0, span),
            Some(around) => {
                let middle = Nanos(span.start.0.midpoint(span.end.0));
                while around.pop_if(|(end, _)| *end <= middle).is_some() {}
                let lane = self.vacancies.take(around.last().map_or(0, |(_, lane)| lane + 1), span);
                around.push((span.end, lane));
                lane
            }
        };
        if lane >= self.lanes.len() {
            self.lanes.resize_with(lane + 1, Lane::default);
        }
        self.lanes[lane].push(id, span);
    }

    pub fn finish(mut self) -> Vec<Lane> {
        for lane in &mut self.lanes {
            lane.listed.shrink_to_fit();
            lane.blocks.shrink_to_fit();
        }
        self.lanes
    }
}

pub fn pack(events: impl Iterator<Item = (u32, Span)>, nested: bool) -> Vec<Lane> {
    let mut packer = Packer::new(nested);
    events.for_each(|(id, span)| packer.push(id, span));
    packer.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_spans(random: &mut fastrand::Rng) -> Vec<Span> {
        let (count, longest) = (random.usize(0..600), 1 << random.u32(0..9));
        let mut spans: Vec<Span> = (0..count)
            .map(|_| {
                let start = Nanos(random.i64(-300..3000));
                let longest = if random.u8(..) < 8 { 2000 } else { longest };
                Span::new(start, start + Nanos(random.i64(0..longest)))
            })
            .collect();
        spans.sort_by_key(|span| (span.start, -span.end));
        spans
    }

    fn all(lane: &Lane) -> Vec<u32> {
        lane.ids(0..usize::MAX).collect()
    }

    fn packed(spans: &[Span], nested: bool) -> Vec<Lane> {
        pack((0..).zip(spans.iter().copied()), nested)
    }

    #[test]
    fn every_event_is_in_one_lane_and_overlaps_none_there() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..100 {
            let spans = random_spans(&mut random);
            let lanes = packed(&spans, round % 2 == 0);
            let lanes: Vec<_> = lanes.iter().map(all).collect();
            let mut placed = lanes.concat();
            placed.sort_unstable();
            assert_eq!(placed, (0..spans.len() as u32).collect::<Vec<_>>());
            for pair in lanes.iter().flat_map(|lane| lane.windows(2)) {
                assert!(spans[pair[0] as usize].end <= spans[pair[1] as usize].start);
            }
        }
    }

    #[test]
    fn there_are_no_more_lanes_than_events_at_once() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..40 {
            let mut spans = random_spans(&mut random);
            spans.retain(|span| span.start < span.end);
            let at_once = |time: Nanos| spans.iter().filter(|span| span.contains(time)).count();
            let most = spans.iter().map(|span| at_once(span.start)).max().unwrap_or(0);
            assert_eq!(packed(&spans, false).len(), most);
        }
    }

    #[test]
    fn slices_agree_with_a_scan() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let spans = random_spans(&mut random);
            let span_of = |id: u32| spans[id as usize];
            let (from, bucket) = (Nanos(random.i64(-400..3000)), Nanos(1 << random.u32(0..13)));
            let window = Span::new(from, from + Nanos(random.i64(0..4000)));
            for lane in packed(&spans, false) {
                let mut seen = all(&lane);
                seen.retain(|&id| span_of(id).start <= window.end && span_of(id).end >= window.start);
                let short_in = |id: u32| {
                    (span_of(id).length() < bucket).then(|| span_of(id).start.0.div_euclid(bucket.0))
                };
                let expected =
                    seen.chunk_by(|&a, &b| short_in(a).is_some() && short_in(a) == short_in(b)).map(|ids| {
                        let longest = *ids.iter().min_by_key(|&&id| -span_of(id).length()).unwrap();
                        let hull = ids.iter().map(|&id| span_of(id)).reduce(Span::hull).unwrap();
                        (
                            ids.to_vec(),
                            hull,
                            longest,
                            ids.iter().map(|&id| span_of(id).length()).sum::<Nanos>(),
                        )
                    });
                let found = lane.slices(window, bucket, &span_of);
                let found = found.map(|slice| {
                    (
                        lane.ids(slice.positions).collect(),
                        slice.span,
                        slice.summary.longest,
                        slice.summary.busy,
                    )
                });
                assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn a_hit_takes_what_is_under_the_pointer_or_else_what_is_drawn_near_it() {
        let spans =
            [(0, 100), (101, 102), (110, 130)].map(|(start, end)| Span::new(Nanos(start), Nanos(end)));
        let lane = packed(&spans, false).remove(0);
        let hit = |time, tolerance| lane.hit(Nanos(time), Nanos(tolerance), &|id| spans[id as usize]);
        assert_eq!(
            [hit(101, 0), hit(101, 40), hit(111, 40), hit(133, 4), hit(135, 4)],
            [Some(1), Some(0), Some(2), Some(2), None]
        );
    }

    #[test]
    fn deep_stacks_and_wide_overlaps_take_a_lane_each() {
        let span = |start: i64, end: i64| Span::new(Nanos(start), Nanos(end));
        let deep: Vec<Span> = (0..100_000).map(|depth| span(depth, 1_000_000 - depth)).collect();
        assert_eq!((packed(&deep, true).len(), packed(&deep, false).len()), (100_000, 100_000));
    }
}
