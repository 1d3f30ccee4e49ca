//! What waited for what: the starts and ends of GPU operations and host calls, joined by edges.
//!
//! Every edge goes forward in the order of [`Dependencies::order_key`], so there are no cycles.

mod handoff;
mod points;
mod replay;
mod sweep;
#[cfg(test)]
mod tests;
mod typical;

pub use points::{Place, Point, Points};
pub use typical::Typical;

use super::links::Links;
use super::{Derived, Run};
use crate::model::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeKind {
    /// From an operation's start to its end.
    Runs,
    /// From one point of a host thread to its next.
    Host,
    /// The same, through a call that waits for the GPU.
    Blocked,
    /// The same, while the thread waits for another.
    Idle,
    /// From where one thread stops to where another resumes.
    Handoff,
    /// From the start of a launch call to the start of its operation.
    Launch,
    /// The same, from a graph launch to a first node.
    GraphLaunch,
    /// From an operation's end to the start of one that waited for it.
    Order,
    /// From an operation's start to that of the next on its stream, which began before it ended.
    Overlap,
    /// From the first such operation's end to the second's.
    Tail,
    /// From an operation to the end of a call that waited for it.
    Wake,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub from: Point,
    pub kind: EdgeKind,
    /// Guessed from timing, not given by ids, order or sync records.
    pub inferred: bool,
}

/// A delay of twice the usual and this much more is still ordinary.
const ORDINARY_EXCESS: Nanos = Nanos::micros(2);

/// Edges with their targets.
type EdgeList = Vec<(Point, Edge)>;

pub struct Dependencies {
    pub points: Points,
    edges: Groups<Point, Edge>,
    pub typical: Typical,
    /// Operations that started before their launch, or ended after a call that waited for them.
    pub contradicted: Vec<OpId>,
}

impl Dependencies {
    #[inline]
    pub fn edges_into(&self, point: Point) -> &[Edge] {
        &self.edges[point]
    }

    /// The edge that held `point` up: the last to arrive, given the delay typical of its kind.
    /// One whose delay is ordinary for its kind comes before any whose delay is not.
    pub fn last_edge(&self, trace: &Trace, point: Point) -> Option<Edge> {
        let edges = self.edges_into(point);
        if let [only] = edges {
            return Some(*only);
        }
        let time = self.points.time(trace, point);
        edges.iter().copied().max_by_key(|edge| {
            let (source, usual) = (self.points.time(trace, edge.from), self.usual_delay(trace, *edge, point));
            let explains = edge.kind == EdgeKind::Overlap || time - source <= usual * 2 + ORDINARY_EXCESS;
            (explains, (source + usual).min(time), !edge.inferred, source)
        })
    }

    /// How long an edge takes when nothing else holds its target up.
    fn usual_delay(&self, trace: &Trace, edge: Edge, to: Point) -> Nanos {
        match (edge.kind, self.points.place(to)) {
            (EdgeKind::Launch, Place::OpStart(op)) => {
                let is_blocked = self.points.blocking_call(Point::at(edge.from.index() + 1)).is_some();
                // A slow launch call, as when it loads a module, hands its kernel over near its end.
                let call = trace[op].launch.filter(|_| !is_blocked).map(|call| trace.call_event(call).span());
                let slow = call.filter(|call| call.end <= trace[op].start + self.typical.launch_call);
                self.typical.launch.max(slow.unwrap_or_default().length() - self.typical.launch_call)
            }
            (EdgeKind::Blocked, _) => match self.points.blocking_call(to) {
                Some(CallKind::KernelLaunch | CallKind::Fill) => self.typical.launch_call,
                Some(CallKind::GraphLaunch) => self.typical.graph_launch_call,
                _ => self.typical.blocked,
            },
            (kind, _) => self.typical.delay(kind),
        }
    }

    /// The delay that an edge keeps when the graph is timed again: all of it if the edge arrived
    /// last, and else no more than is usual, since the rest was spent waiting for another.
    pub fn kept_delay(&self, trace: &Trace, edge: Edge, to: Point, is_last: bool) -> Nanos {
        let since = |edge: &Edge| self.points.time(trace, to) - self.points.time(trace, edge.from);
        match edge.kind {
            _ if is_last => since(&edge),
            // Until the operation before it has ended, an overlapped one is only waiting.
            EdgeKind::Runs => self.edges_into(to).iter().map(since).min().unwrap_or_default(),
            _ => since(&edge).min(self.usual_delay(trace, edge, to)),
        }
    }

    /// Sorts points so that every edge goes forward, also among points with equal times.
    pub fn order_key(&self, trace: &Trace, point: Point) -> (Nanos, u8, Point) {
        let rank = match self.points.place(point) {
            Place::OpEnd(op) if trace[op].duration() > Nanos::ZERO => 0,
            Place::Host(..) => 1,
            _ => 2,
        };
        (self.points.time(trace, point), rank, point)
    }
}

/// For each operation, the last to end of those before it on its stream.
fn stream_predecessors(trace: &Trace) -> IdVec<OpId, Option<OpId>> {
    let mut last: IdVec<StreamId, Option<OpId>> = vec![None; trace.streams.len()].into();
    let before = |(id, op): (OpId, &GpuOp)| match last[op.stream] {
        Some(longer) if trace[longer].end > op.end => Some(longer),
        _ => last[op.stream].replace(id),
    };
    trace.ops.entries().map(before).collect()
}

/// The edges that an operation has from its duration and its stream.
fn own_edges(trace: &Trace, op: OpId, previous: Option<OpId>) -> [Option<(Point, Edge)>; 3] {
    let (start, end) = (Point::start_of(op), Point::end_of(op));
    let edge = |from: Point, to: Point, kind: EdgeKind| Some((to, Edge { from, kind, inferred: false }));
    let runs = edge(start, end, EdgeKind::Runs);
    match previous {
        None => [runs, None, None],
        Some(previous) if trace[previous].end <= trace[op].start => {
            [runs, edge(Point::end_of(previous), start, EdgeKind::Order), None]
        }
        Some(previous) => {
            let tail = edge(Point::end_of(previous), end, EdgeKind::Tail)
                .filter(|_| trace[previous].end < trace[op].end);
            [runs, edge(Point::start_of(previous), start, EdgeKind::Overlap), tail]
        }
    }
}

impl Derived for Dependencies {
    fn derive(run: &Run) -> Self {
        let (trace, links) = (&run.trace, run.get::<Links>());
        let previous = stream_predecessors(trace);
        let mut typical = Typical::of_operations(trace, &links, &previous);
        let found = sweep::sweep(trace, &links, &previous, &typical);
        typical.measure_waits(trace, &found.waits);
        let handoffs = handoff::find(trace, &links);
        let points = Points::new(run, &found, &handoffs);

        let sweep::Found { mut edges, launched, waits, mut contradicted } = found;
        for wait in &waits {
            let call = trace.call_event(wait.call);
            let to = points.at_or_after(call.thread(), call.end);
            edges.extend(wait.wakes.iter().filter_map(|&edge| Some((to?, edge))));
        }
        for handoff in &handoffs {
            let from = points.at_or_before(handoff.from, handoff.stopped);
            let to = points.at_or_after(handoff.to, handoff.idle.end);
            edges.extend(to.zip(from.map(|from| Edge {
                from,
                kind: EdgeKind::Handoff,
                inferred: !handoff.recorded,
            })));
        }
        for op in launched {
            let Some(launch) = trace[op].launch else { continue };
            let call = trace.call_event(launch);
            let skewed = trace[op].start < call.start;
            contradicted.extend(skewed.then_some(op));
            let kind = if trace.is_replayed(op) { EdgeKind::GraphLaunch } else { EdgeKind::Launch };
            let from = points.at_or_before(call.thread(), call.start.min(trace[op].start));
            edges.extend(from.map(|from| {
                (Point::start_of(op), Edge { from, kind, inferred: skewed || trace[op].inferred })
            }));
        }
        contradicted.sort_unstable();
        contradicted.dedup();

        let own = trace.ops.ids().flat_map(|op| own_edges(trace, op, previous[op])).flatten();
        let edges = Groups::new(points.len(), own.chain(points.thread_edges()).chain(edges.iter().copied()));
        Self { points, edges, typical, contradicted }
    }
}
