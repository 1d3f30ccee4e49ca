//! Sets of instants, as sorted spans that do not touch.

use super::{Derived, Run};
use crate::model::{DeviceId, IdVec, Nanos, Span, Trace};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intervals(Vec<Span>);

impl Intervals {
    /// `span` must not start before any span added earlier.
    pub fn push(&mut self, span: Span) {
        match self.0.last_mut() {
            _ if span.start >= span.end => {}
            Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
            _ => self.0.push(span),
        }
    }

    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    pub fn total(&self) -> Nanos {
        self.0.iter().map(|span| span.length()).sum()
    }

    /// The parts of the set inside `window`.
    pub fn within(&self, window: Span) -> impl Iterator<Item = Span> + '_ {
        let first = self.0.partition_point(|span| span.end <= window.start);
        self.0[first..].iter().map_while(move |span| span.overlap(window))
    }

    pub fn total_within(&self, window: Span) -> Nanos {
        self.within(window).map(Span::length).sum()
    }

    /// The parts of `window` outside the set.
    pub fn gaps(&self, window: Span) -> impl Iterator<Item = Span> + '_ {
        let mut reached = window.start;
        self.within(window).chain([Span::new(window.end, window.end)]).filter_map(move |span| {
            let gap = Span::new(std::mem::replace(&mut reached, span.end), span.start);
            (gap.start < gap.end).then_some(gap)
        })
    }
}

/// The union of spans in any order.
impl FromIterator<Span> for Intervals {
    fn from_iter<Spans: IntoIterator<Item = Span>>(spans: Spans) -> Self {
        let mut spans: Vec<Span> = spans.into_iter().collect();
        spans.sort_unstable();
        let mut union = Self::default();
        spans.into_iter().for_each(|span| union.push(span));
        union
    }
}

/// When each device was running something.
pub struct Busy(pub IdVec<DeviceId, Intervals>);

impl Derived for Busy {
    fn derive(run: &Run) -> Self {
        Self(by_device(&run.trace, Nanos::ZERO))
    }
}

/// The same as pieces that may touch, for a question that needs no more than one pass.
pub fn busy_pieces(trace: &Trace) -> impl Iterator<Item = (DeviceId, Span)> + '_ {
    let mut reached: IdVec<DeviceId, Nanos> = vec![Nanos::MIN; trace.devices.len()].into();
    trace.ops.iter().filter_map(move |op| {
        let device = trace[op.stream()].device;
        let piece = op.span().overlap(Span::new(reached[device], Nanos::MAX))?;
        reached[device] = piece.end;
        Some((device, piece))
    })
}

/// The union of each device's operations, each lengthened by `padding`.
pub fn by_device(trace: &Trace, padding: Nanos) -> IdVec<DeviceId, Intervals> {
    let mut devices: IdVec<DeviceId, Intervals> =
        trace.devices.iter().map(|_| Intervals::default()).collect();
    for op in trace.ops.iter() {
        devices[trace[op.stream()].device].push(Span::new(op.start, op.end + padding));
    }
    devices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_and_gaps_agree_with_counting_instants() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let mut span = |longest: i64| {
                let start = random.i64(0..60);
                Span::new(Nanos(start), Nanos(start + random.i64(0..longest)))
            };
            let spans: Vec<Span> = (0..8).map(|_| span(9)).collect();
            let window = span(50);
            let covered = (window.start.0..window.end.0)
                .filter(|&at| spans.iter().any(|span| span.contains(Nanos(at))));
            let covered = Nanos(covered.count() as i64);
            let set: Intervals = spans.into_iter().collect();
            assert_eq!(set.total_within(window), covered);
            assert_eq!(set.gaps(window).map(Span::length).sum::<Nanos>(), window.length() - covered);
        }
    }
}
