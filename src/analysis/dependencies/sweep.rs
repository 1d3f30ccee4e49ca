//! Goes through the API calls in order, keeping what each stream has been given, to find what each
//! launch and each blocking call waited for. Sync records are used where they exist.

use super::replay::{self, Ends};
use super::{Edge, EdgeKind, EdgeList, Point, Typical};
use crate::analysis::links::Links;
use crate::model::*;

/// How many of the latest streams, event records and operations a guess looks through.
const LOOKBACK: usize = 32;
/// A call that may or may not block is taken to have blocked only if it lasted this long.
const LONG_CALL: Nanos = Nanos::micros(50);
/// A blocked call returns within this of the work that it waited for.
const PROMPTLY: Nanos = Nanos::micros(100);
/// How far the device's clock may run ahead of the host's.
const CLOCK_TOLERANCE: Nanos = Nanos::micros(20);
/// An operation that starts this much later than it could have was waiting for something.
const UNEXPLAINED: Nanos = Nanos::micros(30);
/// With this many operations unfinished the driver's queue, of about a thousand, may be full.
const FULL_QUEUE: usize = 500;

pub struct Wait {
    pub call: CallId,
    pub wakes: Vec<Edge>,
}

#[derive(Default)]
pub struct Found {
    /// Between operations.
    pub edges: EdgeList,
    /// The operations that follow directly from their launch: all but a replay's later nodes.
    pub launched: Vec<OpId>,
    pub waits: Vec<Wait>,
    pub contradicted: Vec<OpId>,
}

#[derive(Default)]
struct StreamState {
    /// The last operation launched on it.
    last: Option<OpId>,
    /// What its next operation must wait for, by the sync records.
    awaited: Vec<OpId>,
    /// It has had work since the last device sync.
    unsynced: bool,
}

#[derive(Default)]
struct ThreadState {
    /// The last operation that it launched on each stream, the latest last.
    recent: Vec<OpId>,
    /// `recent` as it was at each of its last event records, the latest last.
    at_records: Vec<Vec<OpId>>,
    /// For each wait call with no record since the last launch: the candidates, and the waiting stream if known.
    unrecorded_waits: Vec<(Vec<OpId>, Option<StreamId>)>,
    /// Its last launch was a replay over several streams.
    after_branches: bool,
}

struct Sweep<'a> {
    trace: &'a Trace,
    links: &'a Links,
    previous: &'a IdVec<OpId, Option<OpId>>,
    by_end: Vec<OpId>,
    streams: IdVec<StreamId, StreamState>,
    threads: IdVec<ThreadId, ThreadState>,
    unsynced: IdVec<ProcessId, Vec<StreamId>>,
    /// The last nodes of each replay that has several.
    last_nodes: Map<CallId, Vec<OpId>>,
    /// The stream of each record call that a sync record names, and the work before it there.
    events: Map<CallId, (StreamId, Vec<OpId>)>,
    /// How many operations there have been so far. Those with no launch count from the start.
    launched: usize,
    found: Found,
}

fn keep_latest<T>(items: &mut Vec<T>, item: T) {
    if items.len() >= LOOKBACK {
        items.remove(0);
    }
    items.push(item);
}

pub fn sweep(trace: &Trace, links: &Links, previous: &IdVec<OpId, Option<OpId>>, typical: &Typical) -> Found {
    let mut by_end: Vec<OpId> = trace.ops.ids().collect();
    by_end.sort_by_key(|&op| trace[op].end);
    let mut sweep = Sweep {
        trace,
        links,
        previous,
        by_end,
        streams: trace.streams.iter().map(|_| StreamState::default()).collect(),
        threads: trace.threads.iter().map(|_| ThreadState::default()).collect(),
        unsynced: trace.processes.iter().map(|_| Vec::new()).collect(),
        last_nodes: Map::default(),
        events: trace
            .syncs
            .iter()
            .filter_map(|sync| sync.record)
            .map(|(call, stream)| (call, (stream, Vec::new())))
            .collect(),
        launched: trace.ops.iter().filter(|op| op.launch.is_none()).count(),
        found: Found::default(),
    };
    let mut syncs = trace.syncs.iter().peekable();
    for call in trace.calls.ids() {
        let mut record = None;
        while let Some(sync) = syncs.next_if(|sync| sync.call == call) {
            record = Some(sync);
        }
        sweep.call(call, record, typical);
    }
    for op in trace.ops.ids().filter(|&op| trace[op].launch.is_none()) {
        sweep.explain_late_start(op, Nanos::MIN, typical);
    }
    sweep.found
}

impl Sweep<'_> {
    fn call(&mut self, call: CallId, record: Option<&SyncRecord>, typical: &Typical) {
        let trace = self.trace;
        let (event, kind) = (trace.call_event(call), trace[call].kind);
        if self.links.is_launch(call) {
            self.launch(call, typical);
        }
        let is_inner = || event.parent.is_some_and(|outer| trace[outer].kind() == HostKind::Call);
        let wakes = match kind {
            CallKind::EventRecord => return self.record_event(call),
            CallKind::StreamWaitEvent => return self.stream_waits(call, record),
            CallKind::AsyncCopy | CallKind::BlockingCopy if self.links.is_launch(call) => {
                self.copy_wakes(call)
            }
            CallKind::BlockingCopy | CallKind::Free if event.span().length() > LONG_CALL && !is_inner() => {
                let wakes = self.wakes(call, self.ended_during(call).as_slice(), true);
                (kind == CallKind::BlockingCopy || !wakes.is_empty()).then_some(wakes)
            }
            _ if kind.is_sync() && (record.is_some() || !is_inner()) => Some(self.sync_wakes(call, record)),
            _ if self.links.is_launch(call) && !is_inner() => self.room_in_queue(call, typical),
            _ => None,
        };
        self.found.waits.extend(wakes.map(|wakes| Wait { call, wakes }));
    }

    /// A slow launch call with a long backlog was waiting for an operation to end and make room.
    fn room_in_queue(&mut self, call: CallId, typical: &Typical) -> Option<Vec<Edge>> {
        let (trace, event) = (self.trace, self.trace.call_event(call));
        let usual = match trace[call].kind {
            CallKind::GraphLaunch => typical.graph_launch_call + LONG_CALL,
            _ => typical.launch_call,
        };
        if event.span().length() <= usual * 3 {
            return None;
        }
        let launched_before = self.launched - self.links.ops_of(call).len();
        let ended = self.by_end.partition_point(|&op| trace[op].end <= event.start);
        let freed = self.ended_during(call).filter(|_| launched_before >= ended + FULL_QUEUE)?;
        (event.end - trace[freed].end < usual + PROMPTLY).then(|| self.wakes(call, &[freed], true))
    }

    /// What must have ended for `op` to count as done: a replay finishes as a whole.
    fn completion(&self, op: OpId) -> Vec<OpId> {
        self.trace[op].launch.and_then(|call| self.last_nodes.get(&call)).cloned().unwrap_or_else(|| vec![op])
    }

    /// The work that a stream has been given so far.
    fn given_to(&self, stream: StreamId) -> Vec<OpId> {
        let state = &self.streams[stream];
        let mut ops = state.last.map(|op| self.completion(op)).unwrap_or_default();
        ops.extend(&state.awaited);
        ops
    }

    fn launch(&mut self, call: CallId, typical: &Typical) {
        let (trace, ops) = (self.trace, self.links.ops_of(call));
        let thread = trace.call_event(call).thread();
        self.launched += ops.len();
        let branches = ops.iter().any(|&op| trace[op].stream != trace[ops[0]].stream);
        let first = if branches {
            let Ends { first, last } = replay::join_nodes(trace, ops, typical, &mut self.found.edges);
            self.last_nodes.insert(call, last);
            first
        } else {
            vec![ops[0]]
        };
        let awaited = self.awaited_by(thread, &first, branches);
        for &op in &first {
            let mut ready = trace.call_event(call).start + typical.launch;
            for &(earlier, inferred) in &awaited {
                if earlier < op && trace[earlier].end <= trace[op].start && Some(earlier) != self.previous[op]
                {
                    let edge = Edge { from: Point::end_of(earlier), kind: EdgeKind::Order, inferred };
                    self.found.edges.push((Point::start_of(op), edge));
                    ready = ready.max(trace[earlier].end);
                }
            }
            self.explain_late_start(op, ready, typical);
        }
        self.found.launched.extend(first);

        let state = &mut self.threads[thread];
        state.after_branches = branches;
        for &op in if branches { ops } else { &ops[ops.len() - 1..] } {
            let stream = trace[op].stream;
            state.recent.retain(|&earlier| trace[earlier].stream != stream);
            keep_latest(&mut state.recent, op);
            self.streams[stream].last = Some(op);
            if !std::mem::replace(&mut self.streams[stream].unsynced, true) {
                self.unsynced[trace[stream].process].push(stream);
            }
        }
    }

    /// The earlier operations that a launch's `first` ones may wait for, and whether that is inferred.
    fn awaited_by(&mut self, thread: ThreadId, first: &[OpId], branches: bool) -> Vec<(OpId, bool)> {
        let trace = self.trace;
        let (start, stream) = (trace[first[0]].start, trace[first[0]].stream);
        let mut awaited = Vec::new();
        for &op in first.iter().take(LOOKBACK) {
            let state = &mut self.streams[trace[op].stream];
            awaited.extend(state.awaited.drain(..).map(|op| (op, false)));
            if let Some(last) = state.last.filter(|&last| branches || trace.is_replayed(last)) {
                awaited.extend(self.completion(last).into_iter().map(|op| (op, true)));
            }
        }
        // A replay's nodes run on streams of the driver's choosing, which hides the one it was launched on.
        if let (Some(&last), true) =
            (self.threads[thread].recent.last(), branches || self.threads[thread].after_branches)
        {
            let before = self.completion(last);
            if before.iter().all(|&op| trace[op].end <= start) {
                awaited.extend(before.into_iter().map(|op| (op, true)));
            }
        }
        let mut waits = std::mem::take(&mut self.threads[thread].unrecorded_waits);
        for (candidates, _) in
            waits.extract_if(.., |(_, waiting)| waiting.is_none_or(|waiting| waiting == stream))
        {
            let source =
                candidates.into_iter().rev().find(|&op| trace[op].stream != stream && trace[op].end <= start);
            awaited.extend(source.into_iter().flat_map(|op| self.completion(op)).map(|op| (op, true)));
        }
        self.threads[thread].unrecorded_waits = waits;
        awaited.sort_unstable();
        awaited.dedup_by_key(|&mut (op, _)| op);
        awaited.drain(..awaited.len().saturating_sub(LOOKBACK));
        awaited
    }

    /// An operation that starts long after it could have, just as another ends, waited for that one.
    fn explain_late_start(&mut self, op: OpId, ready: Nanos, typical: &Typical) {
        let trace = self.trace;
        let start = trace[op].start;
        let ready = self.previous[op].map_or(ready, |previous| ready.max(trace[previous].end + typical.gap));
        if start - ready <= UNEXPLAINED {
            return;
        }
        let is_related =
            |other: OpId| other < op && trace[trace[other].stream].process == trace[trace[op].stream].process;
        let latest = self.ended_by(start).find(|&other| is_related(other));
        if let Some(other) =
            latest.filter(|&other| start - trace[other].end < PROMPTLY.min((start - ready) / 2))
        {
            self.found.edges.push((
                Point::start_of(op),
                Edge { from: Point::end_of(other), kind: EdgeKind::Order, inferred: true },
            ));
        }
    }

    /// The last few operations to end by `time`, the latest first.
    fn ended_by(&self, time: Nanos) -> impl Iterator<Item = OpId> + '_ {
        self.by_end[..self.by_end.partition_point(|&op| self.trace[op].end <= time)]
            .iter()
            .rev()
            .take(LOOKBACK)
            .copied()
    }

    /// The last operation to end during a call, among those launched before it by its process.
    fn ended_during(&self, call: CallId) -> Option<OpId> {
        let (trace, event) = (self.trace, self.trace.call_event(call));
        self.ended_by(event.end).take_while(|&op| trace[op].end > event.start).find(|&op| {
            trace[trace[op].stream].process == trace.process_of_call(call)
                && trace[op].launch.is_none_or(|launch| launch < call)
        })
    }

    fn record_event(&mut self, call: CallId) {
        if let Some(&(stream, _)) = self.events.get(&call) {
            self.events.insert(call, (stream, self.given_to(stream)));
        }
        let state = &mut self.threads[self.trace.call_event(call).thread()];
        keep_latest(&mut state.at_records, state.recent.clone());
    }

    fn recorded_event(&self, record: Option<&SyncRecord>) -> Option<Vec<OpId>> {
        Some(self.events.get(&record?.record?.0)?.1.clone())
    }

    fn stream_waits(&mut self, call: CallId, record: Option<&SyncRecord>) {
        let stream = record.and_then(|record| record.stream);
        if let (Some(stream), Some(ops)) = (stream, self.recorded_event(record)) {
            ops.into_iter().for_each(|op| keep_latest(&mut self.streams[stream].awaited, op));
            return;
        }
        // Unrecorded, the event is most likely the one that this thread recorded last.
        let state = &mut self.threads[self.trace.call_event(call).thread()];
        let candidates = state.at_records.last().unwrap_or(&state.recent).clone();
        keep_latest(&mut state.unrecorded_waits, (candidates, stream));
    }

    /// Edges from `ops` to the end of `call`.
    fn wakes(&mut self, call: CallId, ops: &[OpId], inferred: bool) -> Vec<Edge> {
        let (trace, returned) = (self.trace, self.trace.call_event(call).end);
        let mut edges = Vec::new();
        for &op in ops {
            let in_time = trace[op].end <= returned;
            self.found.contradicted.extend((!in_time).then_some(op));
            // Where the clocks disagree, the call is taken to have waited for as much as had run.
            let from = if in_time { Point::end_of(op) } else { Point::start_of(op) };
            edges.extend((trace[op].start < returned).then_some(Edge {
                from,
                kind: EdgeKind::Wake,
                inferred,
            }));
        }
        edges
    }

    /// A copy blocks when its call is a blocking one, or its host memory is pageable.
    fn copy_wakes(&mut self, call: CallId) -> Option<Vec<Edge>> {
        let (trace, event) = (self.trace, self.trace.call_event(call));
        let op = *self.links.ops_of(call).last()?;
        let (name, is_long) = (&trace[trace[op].name], event.span().length() > LONG_CALL);
        let blocks = trace[call].kind == CallKind::BlockingCopy && !name.contains("DtoD");
        let pageable = name.contains("Pageable");
        let wake = |from: Point, inferred: bool| Some(vec![Edge { from, kind: EdgeKind::Wake, inferred }]);
        if trace[op].start < event.end && trace[op].start >= event.start {
            let sure = blocks || (pageable && name.contains("DtoH"));
            if trace[op].end <= event.end
                && (sure || (is_long && (pageable || !name.contains("Pinned")) && !name.contains("DtoD")))
            {
                return wake(Point::end_of(op), !sure);
            }
            if sure || (pageable && is_long) {
                return wake(Point::start_of(op), true);
            }
        }
        // A small copy to the device is staged: the call waits for the stream, but not for the copy.
        let before = self.previous[op]
            .filter(|&before| trace[before].end <= event.end && trace[before].start < event.end);
        match before {
            Some(before) if blocks || (pageable && is_long && trace[before].end > event.start) => {
                wake(Point::end_of(before), !blocks)
            }
            _ => blocks.then(Vec::new),
        }
    }

    fn sync_wakes(&mut self, call: CallId, record: Option<&SyncRecord>) -> Vec<Edge> {
        let (trace, event) = (self.trace, self.trace.call_event(call));
        let known = match trace[call].kind {
            CallKind::DeviceSync => Some(self.drain_device(call)),
            CallKind::StreamSync => {
                record.and_then(|record| record.stream).map(|stream| self.given_to(stream))
            }
            _ => self.recorded_event(record),
        };
        let inferred = known.is_none();
        let ops = known
            .unwrap_or_else(|| self.guess_awaited(call).map(|op| self.completion(op)).unwrap_or_default());
        let mut wakes = self.wakes(call, &ops, inferred);
        // Work with no recorded launch, or launched by another thread, shows only in the timing.
        let explained_until = ops.iter().map(|&op| trace[op].end).fold(event.start, Nanos::max);
        if event.end - explained_until > LONG_CALL
            && let Some(later) = self.ended_during(call).filter(|&op| trace[op].end > explained_until)
        {
            wakes.extend(self.wakes(call, &[later], true));
        }
        wakes
    }

    /// The last operation of each stream that has had work since the last device sync.
    fn drain_device(&mut self, call: CallId) -> Vec<OpId> {
        let trace = self.trace;
        let deadline = trace.call_event(call).end + CLOCK_TOLERANCE;
        let mut ops = Vec::new();
        let mut unsynced = std::mem::take(&mut self.unsynced[trace.process_of_call(call)]);
        // Work still running afterwards is on another of the process's devices.
        let mut still_running = 0;
        while let Some(at) =
            unsynced.len().checked_sub(still_running + 1).filter(|_| still_running < LOOKBACK)
        {
            let state = &mut self.streams[unsynced[at]];
            match state.last.filter(|&op| trace[op].end <= deadline) {
                Some(op) => {
                    ops.push(op);
                    state.unsynced = false;
                    unsynced.remove(at);
                }
                None => still_running += 1,
            }
        }
        self.unsynced[trace.process_of_call(call)] = unsynced;
        ops
    }

    /// A stream sync awaits the last work of some stream, and an event sync the last work before
    /// some record. It is the one that ended during the call, or else the latest that was done already.
    fn guess_awaited(&self, call: CallId) -> Option<OpId> {
        let (trace, event) = (self.trace, self.trace.call_event(call));
        let state = &self.threads[event.thread()];
        let candidates: Vec<OpId> = match trace[call].kind {
            CallKind::EventSync if !state.at_records.is_empty() => {
                state.at_records.iter().flat_map(|recent| recent.last()).copied().collect()
            }
            _ => state.recent.clone(),
        };
        let is_long = event.span().length() > LONG_CALL;
        let end =
            |op: OpId| self.completion(op).into_iter().map(|op| trace[op].end).max().unwrap_or_default();
        let ending_by = |deadline: Nanos| {
            let during =
                candidates.iter().copied().filter(|&op| event.start < end(op) && end(op) <= deadline);
            during.max_by_key(|&op| end(op))
        };
        ending_by(event.end)
            .or_else(|| ending_by(event.end + CLOCK_TOLERANCE).filter(|_| is_long))
            .or_else(|| candidates.iter().rev().copied().find(|&op| end(op) <= event.start))
    }
}
