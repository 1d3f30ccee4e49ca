//! Walks back from a window's end, always along the edge that arrived last.

use std::rc::Rc;

use super::unrecorded::{FAR_BEYOND_USUAL, RoughlyBusy};
use super::{Cause, Owner, Packed, Path, Segment};
use crate::analysis::classes::{Class, Classes};
use crate::analysis::dependencies::{Dependencies, Edge, EdgeKind, Place, Point};
use crate::analysis::intervals::Intervals;
use crate::analysis::links::Links;
use crate::analysis::window::Anchor;
use crate::analysis::{Derived, Run};
use crate::model::*;

/// When each point is reached, and why then: as recorded, or as predicted.
pub trait Timing {
    fn time(&self, point: Point) -> Nanos;
    fn last_edge(&self, point: Point) -> Option<Edge>;
}

pub struct Recorded<'a>(&'a Trace, Rc<Dependencies>);

impl<'a> Recorded<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self(&run.trace, run.get())
    }
}

impl Timing for Recorded<'_> {
    fn time(&self, point: Point) -> Nanos {
        self.1.points.time(self.0, point)
    }

    fn last_edge(&self, point: Point) -> Option<Edge> {
        self.1.last_edge(self.0, point)
    }
}

/// For each process, the times from a graph launch whose replay is missing to the next launch that
/// has its work. What the host seems to be waiting on there is not in the file.
struct LostReplays(IdVec<ProcessId, Intervals>);

impl Derived for LostReplays {
    fn derive(run: &Run) -> Self {
        let (trace, links) = (&run.trace, run.get::<Links>());
        let mut spans: IdVec<ProcessId, Intervals> =
            trace.processes.iter().map(|_| Intervals::default()).collect();
        let mut since: IdVec<ProcessId, Option<Nanos>> = vec![None; trace.processes.len()].into();
        let mut lost =
            links.lost.iter().copied().filter(|&call| trace[call].kind == CallKind::GraphLaunch).peekable();
        for call in lost.peek().map_or(0..0, |first| first.index()..trace.calls.len()).map(CallId::at) {
            let (process, event) = (trace.process_of_call(call), trace.call_event(call));
            if lost.next_if_eq(&call).is_some() {
                since[process].get_or_insert(event.end);
            } else if let Some(start) =
                since[process].take_if(|_| trace[call].kind == CallKind::GraphLaunch && links.is_launch(call))
            {
                spans[process].push(Span::new(start, event.start));
            }
        }
        Self(spans)
    }
}

struct Walk<'a> {
    trace: &'a Trace,
    dependencies: Rc<Dependencies>,
    classes: Rc<Classes>,
    busy: Rc<RoughlyBusy>,
    lost: Rc<LostReplays>,
    /// Filled from its end.
    path: Path,
    /// The earliest segment so far, which may yet grow.
    open: Option<Segment>,
    reached: Nanos,
}

impl Path {
    /// `window` is in the times of `timing`.
    pub fn walk(run: &Run, window: Span, anchor: Option<Anchor>, timing: &impl Timing) -> Self {
        let (trace, dependencies) = (&run.trace, run.get::<Dependencies>());
        // Growing by doubling would leave outgrown copies behind in WebAssembly's memory.
        let room = if window.length() * 2 > trace.span.length() { dependencies.points.len() } else { 0 };
        let path = Self { window, segments: Packed::with_room(room), ..Self::default() };
        let end = anchor.and_then(|anchor| match anchor {
            Anchor::Op(op) => Some(Point::end_of(op)),
            Anchor::Host(thread, time) => dependencies.points.at_or_after(thread, time),
        });
        let Some(mut point) = end else { return path };
        let mut walk = Walk {
            trace,
            dependencies,
            classes: run.get(),
            busy: run.get(),
            lost: run.get(),
            path,
            open: None,
            reached: window.end,
        };
        let mut time = timing.time(point);
        while walk.reached > window.start {
            let Some(edge) = timing.last_edge(point) else {
                walk.without_edge(point);
                break;
            };
            let span = Span::new(timing.time(edge.from), time);
            walk.along(edge, point, span);
            (point, time) = (edge.from, span.start);
        }
        walk.close_segment();
        walk.path.segments.give_room_back();
        walk.path
    }
}

impl Walk<'_> {
    /// Gives the time from `start` to where the walk has reached.
    #[inline]
    fn give(&mut self, start: Nanos, cause: Cause, owner: Owner, inferred: bool) {
        let start = start.max(self.path.window.start);
        if start >= self.reached {
            return;
        }
        let span = Span::new(start, std::mem::replace(&mut self.reached, start));
        match &mut self.open {
            Some(open)
                if (open.owner, open.cause) == (owner, cause)
                    && (open.inferred == inferred || matches!(owner, Owner::Op(_))) =>
            {
                open.span.start = start;
                open.inferred |= inferred;
            }
            _ => {
                self.close_segment();
                self.open = Some(Segment { span, cause, owner, inferred });
            }
        }
    }

    #[inline]
    fn close_segment(&mut self) {
        let Some(segment) = self.open else { return };
        let (path, length) = (&mut self.path, segment.span.length());
        path.segments.prepend(segment);
        path.causes[segment.cause] += length;
        path.inferred += if segment.inferred { length } else { Nanos::ZERO };
        if matches!(segment.owner, Owner::Op(op) if self.trace.is_replayed(op)) {
            path.replayed = (path.replayed.0 + 1, path.replayed.1 + length);
        }
    }

    fn give_to_op(&mut self, start: Nanos, op: OpId, inferred: bool) {
        let cause = match self.classes.of(op) {
            Class::Communication => Cause::Communication,
            Class::Memory => Cause::Memory,
            _ => Cause::Compute,
        };
        self.give(start, cause, Owner::Op(op), inferred);
    }

    fn along(&mut self, edge: Edge, to: Point, Span { start, end }: Span) {
        let (trace, points) = (self.trace, &self.dependencies.points);
        // A prediction may keep only part of the recorded delay.
        let recorded = || {
            let left = points.time(trace, edge.from);
            Span::new(left, points.time(trace, to).min(left + (end - start)))
        };
        let or_unknown = |usual: Cause, unrecorded: bool| if unrecorded { Cause::Unknown } else { usual };
        match (points.place(edge.from), points.place(to)) {
            (_, Place::OpEnd(op)) | (Place::OpStart(op), _) => self.give_to_op(start, op, edge.inferred),
            (Place::OpEnd(_), Place::OpStart(op)) => {
                let unrecorded = end - start > FAR_BEYOND_USUAL
                    && self.busy.is_unrecorded(recorded(), Some(trace.device_of(op)));
                self.give(start, or_unknown(Cause::Gap, unrecorded), Owner::Before(op), edge.inferred);
            }
            (Place::Host(..), Place::OpStart(op)) => {
                let recorded = recorded();
                // A slow launch call, as when it loads a module, is no mystery. A blocked copy is.
                let call = trace[op].launch.filter(|&call| {
                    !matches!(trace[call].kind, CallKind::BlockingCopy | CallKind::AsyncCopy)
                });
                let returned = call.map_or(recorded.start, |call| {
                    trace.call_event(call).end.clamp(recorded.start, recorded.end)
                });
                if self.busy.is_unrecorded(Span::new(returned, recorded.end), Some(trace.device_of(op))) {
                    self.give(
                        start + (returned - recorded.start),
                        Cause::Unknown,
                        Owner::Before(op),
                        edge.inferred,
                    );
                }
                self.give(start, Cause::Launch, Owner::Before(op), edge.inferred);
            }
            (Place::OpEnd(op), Place::Host(thread, _)) => {
                let waits = points.blocking_call(to) != Some(CallKind::Free);
                let cause = or_unknown(
                    Cause::Host,
                    waits && self.busy.is_unrecorded(recorded(), Some(trace.device_of(op))),
                );
                self.give(start, cause, Owner::Thread(thread), edge.inferred);
            }
            (Place::Host(..), Place::Host(thread, _)) => {
                let recorded = recorded();
                let waits =
                    edge.kind == EdgeKind::Blocked && points.blocking_call(to) != Some(CallKind::Free);
                let unrecorded = waits && !trace.ops.is_empty() && self.busy.is_unrecorded(recorded, None);
                let lost = self.lost.0[trace[thread].process].within(recorded).reduce(Span::hull);
                if let Some(lost) = lost {
                    let shift = start - recorded.start;
                    self.give(lost.end + shift, Cause::Host, Owner::Thread(thread), edge.inferred);
                    self.give(lost.start + shift, Cause::Unknown, Owner::Thread(thread), edge.inferred);
                }
                self.give(start, or_unknown(Cause::Host, unrecorded), Owner::Thread(thread), edge.inferred);
            }
        }
    }

    /// Nothing recorded came before `point`: it is a first operation with no launch.
    fn without_edge(&mut self, point: Point) {
        let start = self.path.window.start;
        match self.dependencies.points.place(point) {
            Place::Host(thread, _) => self.give(start, Cause::Host, Owner::Thread(thread), false),
            Place::OpStart(op) | Place::OpEnd(op) => {
                let cause = if self.reached - start > FAR_BEYOND_USUAL { Cause::Unknown } else { Cause::Gap };
                self.give(start, cause, Owner::Before(op), false);
            }
        }
    }
}
