//! Work that passes between host threads, as from the main thread to autograd's and back.

use crate::analysis::intervals::Intervals;
use crate::analysis::links::Links;
use crate::model::*;

/// A pause shorter than this is a thread's ordinary time between two operators.
const SHORTEST_PAUSE: Nanos = Nanos::micros(50);
/// How many other threads' latest stops are considered for one pause.
const LOOKBACK: usize = 16;

pub struct Handoff {
    pub from: ThreadId,
    pub stopped: Nanos,
    pub to: ThreadId,
    /// When `to` did nothing but wait. It resumes at the end.
    pub idle: Span,
    /// A flow in the trace joins the two threads here.
    pub recorded: bool,
}

/// A stretch of operators and calls on one thread, with no pause in it.
#[derive(Clone, Copy)]
struct Burst {
    thread: ThreadId,
    span: Span,
    /// The end of the thread's burst before, and the start of its burst after.
    paused_since: Nanos,
    resumes: Nanos,
}

fn bursts(trace: &Trace, thread: ThreadId) -> Vec<Burst> {
    let mut work = Intervals::default();
    for event in &trace.host.as_slice()[trace.thread_range(thread)] {
        if matches!(event.kind(), HostKind::Operator | HostKind::Call) {
            work.push(Span::new(event.start, event.end + SHORTEST_PAUSE));
        }
    }
    let spans: Vec<Span> =
        work.spans().iter().map(|span| Span::new(span.start, span.end - SHORTEST_PAUSE)).collect();
    let burst = |index: usize| Burst {
        thread,
        span: spans[index],
        paused_since: index.checked_sub(1).map_or(trace.span.start, |before| spans[before].end),
        resumes: spans.get(index + 1).map_or(Nanos::MAX, |after| after.start),
    };
    (0..spans.len()).map(burst).collect()
}

/// A thread that was idle starts as another stops.
pub fn find(trace: &Trace, links: &Links) -> Vec<Handoff> {
    // Threads that only poll launch nothing, and hand nothing over.
    let mut threads: Vec<ThreadId> =
        links.launches(trace).map(|call| trace.call_event(call).thread()).collect();
    threads.extend(trace.flows.iter().flat_map(|flow| [flow.from.0, flow.to.0]));
    threads.sort_unstable();
    threads.dedup();
    if threads.len() < 2 {
        return Vec::new();
    }
    let mut all: Vec<Burst> = threads.into_iter().flat_map(|thread| bursts(trace, thread)).collect();
    all.sort_by_key(|burst| burst.span.end);
    all.iter().filter_map(|resumed| handoff_to(trace, &all, resumed)).collect()
}

fn handoff_to(trace: &Trace, by_end: &[Burst], resumed: &Burst) -> Option<Handoff> {
    let (to, pause) = (resumed.thread, Span::new(resumed.paused_since, resumed.span.start));
    let stopped_earlier = &by_end[..by_end.partition_point(|burst| burst.span.end < pause.end)];
    let other =
        stopped_earlier.iter().rev().take(LOOKBACK).take_while(|other| other.span.end > pause.start).find(
            |other| {
                // Threads that run side by side are not taking turns.
                let stays_stopped = other.resumes >= resumed.span.end;
                trace[other.thread].process == trace[to].process
                    && other.span.start >= pause.start
                    && stays_stopped
            },
        )?;
    let stopped = other.span.end;
    let flows = &trace.flows[trace.flows.partition_point(|flow| flow.to.1 < resumed.span.start)..];
    let mut flows = flows.iter().take(LOOKBACK).take_while(|flow| flow.to.1 <= resumed.span.end);
    let recorded =
        flows.any(|flow| flow.to.0 == to && flow.from.0 == other.thread && flow.from.1 >= pause.start);

    // Python frames may show that the thread was busy for part of the pause.
    let last_begun = trace.first_after(to, stopped).checked_sub(1).map(|at| &trace[HostId::at(at)]);
    let last_begun = last_begun.filter(|event| event.thread() == to).map_or(pause.start, |event| event.start);
    let idle = Span::new(last_begun.max(pause.start), pause.end);
    let mostly_waiting = pause.end - stopped < stopped - idle.start && idle.length() * 2 > pause.length();
    (recorded || mostly_waiting).then_some(Handoff { from: other.thread, stopped, to, idle, recorded })
}
