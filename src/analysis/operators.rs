//! From a GPU operation to the host code behind it: its operator, range or Python frame.
//!
//! A graph's node belongs to the code that captured it, where the trace recorded that. Any other
//! operation belongs to the code that launched it.

use std::iter::successors;

use crate::model::{CallKind, HostEvent, HostId, HostKind, IdVec, OpId, ProcessId, Span, ThreadId, Trace};

/// An operator lies this close to its launch call. The bound keeps deep Python stacks from being walked.
const MAX_OPERATOR_DISTANCE: usize = 32;
/// With ranges on more threads of a process than this, none can be told to be the one that waits.
const MAX_OWNERS: usize = 4;

fn capture_of(trace: &Trace, op: OpId) -> Option<HostId> {
    trace[trace.node_of(op)?].captured_in
}

/// The launch call. Or else the operator, where the call is not recorded or another thread made it.
fn launch_of(trace: &Trace, op: OpId) -> Option<HostId> {
    let call = trace[op].launch.map(|call| trace[call].event);
    let is_apart =
        |&operator: &HostId| call.is_none_or(|call| trace[call].thread() != trace[operator].thread());
    trace.operator_named_by(op).filter(is_apart).or(call)
}

/// The events from which to look outwards for an operation's code, the better one first.
fn sources(trace: &Trace, op: OpId) -> impl Iterator<Item = HostId> + use<> {
    [capture_of(trace, op), launch_of(trace, op)].into_iter().flatten()
}

/// `event` and the events around it, innermost first.
pub fn outwards(trace: &Trace, event: Option<HostId>) -> impl Iterator<Item = HostId> + '_ {
    successors(event, |&inner| trace[inner].parent)
}

/// Where an operation was captured, or else launched.
pub fn source_of(trace: &Trace, op: OpId) -> Option<HostId> {
    sources(trace, op).next()
}

/// An operation's launch call, then the operators, Python frames and ranges around that.
pub fn stack_of(trace: &Trace, op: OpId) -> impl Iterator<Item = HostId> + '_ {
    outwards(trace, launch_of(trace, op))
}

/// The host events around a graph node's capture, innermost first, where those were recorded.
pub fn capture_stack_of(trace: &Trace, op: OpId) -> impl Iterator<Item = HostId> + '_ {
    outwards(trace, capture_of(trace, op))
}

/// The innermost event of `kind` behind an operation. For many operations, use [`Enclosing`].
pub fn origin_of(trace: &Trace, op: OpId, kind: HostKind) -> Option<HostId> {
    sources(trace, op)
        .find_map(|source| outwards(trace, Some(source)).find(|&event| trace[event].kind() == kind))
}

/// The operators that are `event` or lie around it, innermost first.
pub fn operators_around(trace: &Trace, event: Option<HostId>) -> impl Iterator<Item = HostId> + '_ {
    outwards(trace, event)
        .take(MAX_OPERATOR_DISTANCE)
        .filter(|&event| trace[event].kind() == HostKind::Operator)
}

/// The event in which `thread` sits all through `span`, making no call and running no operator.
fn idle_in(trace: &Trace, thread: ThreadId, span: Span) -> Option<HostId> {
    let begins_nothing = trace.first_after(thread, span.start) == trace.first_after(thread, span.end);
    trace
        .innermost_at(thread, span.start)
        .filter(|&event| begins_nothing && matches!(trace[event].kind(), HostKind::Range | HostKind::Python))
}

/// For every host event, the innermost event of some sort that is it or lies around it.
///
/// It is made in one pass, whereas walking up from each launch costs the depth of its stack.
#[derive(Default)]
pub struct Enclosing(IdVec<HostId, Option<HostId>>);

impl Enclosing {
    pub fn new(trace: &Trace, is_wanted: impl Fn(&HostEvent) -> bool) -> Self {
        let mut nearest: IdVec<HostId, Option<HostId>> = Vec::with_capacity(trace.host.len()).into();
        for (id, event) in trace.host.entries() {
            nearest.push(if is_wanted(event) {
                Some(id)
            } else {
                event.parent.and_then(|outer| nearest[outer])
            });
        }
        Self(nearest)
    }

    pub fn of_kind(trace: &Trace, kind: HostKind) -> Self {
        Self::new(trace, |event| event.kind() == kind)
    }

    /// As [`Enclosing::of_kind`]. But work outside any range also belongs to the range in which another
    /// thread sits idle meanwhile, as the main thread does in `backward` while autograd's launches.
    pub fn ranges(trace: &Trace) -> Self {
        let Self(mut nearest) = Self::of_kind(trace, HostKind::Range);
        let has_ranges =
            |&thread: &ThreadId| trace.thread_events(thread).any(|event| nearest[event].is_some());
        let mut owners: IdVec<ProcessId, Vec<ThreadId>> = vec![Vec::new(); trace.processes.len()].into();
        for thread in trace.threads.ids().filter(|&thread| !trace[thread].aside).filter(has_ranges) {
            owners[trace[thread].process].push(thread);
        }
        for call in trace.calls.iter().filter(|call| call.kind == CallKind::KernelLaunch) {
            let event = &trace[call.event];
            let owners = &owners[trace[event.thread()].process];
            if nearest[call.event].is_none() && owners.len() <= MAX_OWNERS {
                let others = owners.iter().filter(|&&owner| owner != event.thread());
                let mut waiting = others.filter_map(|&owner| nearest[idle_in(trace, owner, event.span())?]);
                nearest[call.event] = waiting.next().filter(|_| waiting.next().is_none());
            }
        }
        Self(nearest)
    }

    /// The wanted events that are `event` or lie around it, innermost first.
    pub fn around<'a>(&'a self, trace: &'a Trace, event: HostId) -> impl Iterator<Item = HostId> + 'a {
        successors(self.0[event], |&inner| self.0[trace[inner].parent?])
    }

    /// The innermost wanted event behind an operation.
    pub fn origin_of(&self, trace: &Trace, op: OpId) -> Option<HostId> {
        sources(trace, op).find_map(|source| self.0[source])
    }
}
