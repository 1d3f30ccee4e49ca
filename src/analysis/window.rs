//! The stretch of a run that a question is about.

use std::cell::OnceCell;
use std::ops::{Deref, Range};

use super::links::Links;
use super::steps::{MarkedSteps, Step, StepId, StepList, Steps};
use super::{Derived, Run};
use crate::model::*;
use crate::protocol::{Params, key};
use crate::units::format;

/// Where a window ends, and so where its critical path is traced back from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Anchor {
    Op(OpId),
    Host(ThreadId, Nanos),
}

/// Operations by start. A run of consecutive ones is listed only when someone looks into it.
#[derive(Clone, Debug)]
pub struct Ops {
    run: Range<usize>,
    listed: OnceCell<Vec<OpId>>,
}

impl Ops {
    pub fn len(&self) -> usize {
        self.listed.get().map_or(self.run.len(), Vec::len)
    }
}

impl From<Range<usize>> for Ops {
    fn from(run: Range<usize>) -> Self {
        Self { run, listed: OnceCell::new() }
    }
}

impl From<Vec<OpId>> for Ops {
    fn from(listed: Vec<OpId>) -> Self {
        Self { run: 0..0, listed: listed.into() }
    }
}

impl Deref for Ops {
    type Target = [OpId];
    fn deref(&self) -> &[OpId] {
        self.listed.get_or_init(|| self.run.clone().map(OpId::at).collect())
    }
}

/// With more operations than this, what takes seconds and gigabytes waits until it is asked for.
pub const MOST_OPS_UNASKED: usize = 2_000_000;

#[derive(Clone, Debug)]
pub struct Window {
    pub span: Span,
    /// Completes "the critical path of …".
    pub label: String,
    /// `None` in a trace with no events. For a dragged span it may lie past the window's end.
    pub anchor: Option<Anchor>,
    /// The operations that the window launched, by start; for a dragged span, those that start in it.
    pub ops: Ops,
    /// When the host launched them.
    pub launched: Span,
    pub is_whole: bool,
}

fn number<T: std::str::FromStr>(params: &Params, name: &str) -> Result<Option<T>, String> {
    let parse =
        |text: &str| text.trim().parse().map_err(|_| format!("`{name}` takes a whole number, not `{text}`."));
    params.get(name).map(parse).transpose()
}

fn last_to_end(trace: &Trace, ops: &[OpId]) -> Option<OpId> {
    ops.iter().copied().max_by_key(|&op| trace[op].end)
}

fn host_end(trace: &Trace) -> Option<Anchor> {
    let last = trace
        .host
        .iter()
        .filter(|event| !trace[event.thread()].aside)
        .max_by_key(|event| (event.end, -event.start))?;
    Some(Anchor::Host(last.thread(), last.end))
}

struct LastOp(Option<OpId>);

impl Derived for LastOp {
    fn derive(run: &Run) -> Self {
        Self(run.trace.ops.entries().max_by_key(|(_, op)| op.end).map(|(id, _)| id))
    }
}

impl Window {
    /// The window that `params` choose, or a message that says what there is to choose.
    pub fn chosen(run: &Run, params: &Params) -> Result<Self, String> {
        let iterations = (number(params, key::START_ITER)?, number(params, key::STOP_ITER)?);
        if let Some(index) = number(params, key::STEP)? {
            Self::step_at(run, index)
        } else if let Some(range) = params.get(key::RANGE) {
            Self::range(run, range)
        } else if iterations != (None, None) {
            Self::iterations(run, iterations.0, iterations.1)
        } else if let Some(text) = params.get(key::SPAN) {
            let span = Span::parse(text)
                .ok_or_else(|| format!("A span reads START..END in nanoseconds, not `{text}`."))?;
            Self::span(run, span)
        } else {
            Ok(Self::whole(run))
        }
    }

    /// From the earliest marker, launch or GPU operation to the end of the last GPU operation.
    pub fn whole(run: &Run) -> Self {
        let trace = &run.trace;
        let ops = (0..trace.ops.len()).into();
        let (span, anchor) = match run.get::<LastOp>().0 {
            None => (trace.span, host_end(trace)),
            Some(last) => {
                let links = run.get::<Links>();
                let launch = links.launches(trace).next().map(|call| trace.call_event(call).start);
                let marker = run.get::<MarkedSteps>().list.first().map(|step| step.host.start);
                let start = [launch, marker].into_iter().flatten().fold(trace[OpId::at(0)].start, Nanos::min);
                (Span::new(start, trace[last].end), Some(Anchor::Op(last)))
            }
        };
        Self { span, label: "the whole trace".to_owned(), anchor, ops, launched: trace.span, is_whole: true }
    }

    fn marked(trace: &Trace, label: String, thread: ThreadId, launched: Span, ops: Vec<OpId>) -> Self {
        let (end, anchor) = match last_to_end(trace, &ops) {
            Some(last) if trace[last].end > launched.end => (trace[last].end, Anchor::Op(last)),
            _ => (launched.end, Anchor::Host(thread, launched.end)),
        };
        Self {
            span: Span::new(launched.start, end),
            label,
            anchor: Some(anchor),
            ops: ops.into(),
            launched,
            is_whole: false,
        }
    }

    pub fn step(run: &Run, id: StepId) -> Self {
        let steps = run.get::<Steps>();
        let step = &steps.list[id];
        Self::marked(
            &run.trace,
            format!("step {}", id.index()),
            step.thread,
            step.host,
            steps.ops_of(id).to_vec(),
        )
    }

    fn step_at(run: &Run, index: usize) -> Result<Self, String> {
        match run.get::<StepList>().list.len() {
            0 => {
                Err("This trace has no steps: it has no step markers, and its work does not repeat."
                    .to_owned())
            }
            count if index >= count => {
                Err(format!("There is no step {index}: this trace has steps 0 to {}.", count - 1))
            }
            _ => Ok(Self::step(run, StepId::at(index))),
        }
    }

    /// The operations launched during `span` by any thread of `process`, or of any process.
    fn launched_in(run: &Run, process: Option<ProcessId>, span: Span) -> Vec<OpId> {
        let (trace, links) = (&run.trace, run.get::<Links>());
        let position = |time: Nanos| trace.calls.partition_point(|call| trace[call.event].start < time);
        let calls = (position(span.start)..position(span.end)).map(CallId::at);
        let calls =
            calls.filter(|&call| process.is_none_or(|process| trace.process_of_call(call) == process));
        let mut ops: Vec<OpId> = calls.flat_map(|call| links.ops_of(call)).copied().collect();
        ops.sort_unstable();
        ops
    }

    fn range(run: &Run, text: &str) -> Result<Self, String> {
        let trace = &run.trace;
        let ranges = || trace.host.iter().filter(|event| event.kind() == HostKind::Range);
        let named = |name: &str| {
            let name = trace.strings.find(name.as_bytes());
            let mut events: Vec<&HostEvent> = ranges().filter(|event| Some(event.name) == name).collect();
            events.sort_by_key(|event| event.start);
            events
        };
        // A name may itself end in a colon and a number.
        let numbered = text.rsplit_once(':').and_then(|(name, nth)| Some((name, nth.parse::<usize>().ok()?)));
        let (name, nth) = numbered.filter(|_| named(text).is_empty()).unwrap_or((text, 0));
        let events = named(name);
        let Some(event) = events.get(nth) else {
            if !events.is_empty() {
                return Err(format!(
                    "The range `{name}` has occurrences 0 to {}, and no {nth}.",
                    events.len() - 1
                ));
            }
            let names: std::collections::BTreeSet<&str> = ranges().map(|event| &trace[event.name]).collect();
            let (mut shown, others): (Vec<&str>, Vec<&str>) =
                names.into_iter().partition(|known| known.contains(name));
            shown.extend(others);
            let shown: Vec<String> =
                shown.iter().take(8).map(|known| format!("`{}`", format::ellipsis(known, 80))).collect();
            let has = if shown.is_empty() {
                "This trace has none".to_owned()
            } else {
                format!("Ranges include {}", shown.join(", "))
            };
            return Err(format!("There is no marked range `{name}`. {has}."));
        };
        let ops = Self::launched_in(run, Some(trace[event.thread()].process), event.span());
        let label = if events.len() > 1 { format!("{name} (occurrence {nth})") } else { name.to_owned() };
        Ok(Self::marked(trace, label, event.thread(), event.span(), ops))
    }

    /// Steps whose markers have no number of their own count from 0.
    fn iterations(run: &Run, first: Option<i64>, last: Option<i64>) -> Result<Self, String> {
        let steps = run.get::<StepList>();
        let numbered =
            || steps.list.entries().map(|(id, step)| (step.number.unwrap_or(id.index() as i64), step));
        let numbers = || numbered().map(|(number, _)| number);
        let (Some(lowest), Some(highest)) = (numbers().min(), numbers().max()) else {
            return Err("This trace has no step markers, so it has no iterations to choose from.".to_owned());
        };
        let (first, last) = (first.unwrap_or(lowest), last.unwrap_or(highest));
        let chosen: Vec<(i64, &Step)> =
            numbered().filter(|(number, _)| (first..=last).contains(number)).collect();
        let Some((&(from, opening), &(to, closing))) =
            chosen.first().zip(chosen.iter().max_by_key(|(_, step)| step.host.end))
        else {
            return Err(format!(
                "There are no iterations from {first} to {last}: this trace has {lowest} to {highest}."
            ));
        };
        let launched = opening.host.hull(closing.host);
        let process =
            chosen.iter().all(|(_, step)| step.process == opening.process).then_some(opening.process);
        let label =
            if from == to { format!("iteration {from}") } else { format!("iterations {from} to {to}") };
        Ok(Self::marked(
            &run.trace,
            label,
            closing.thread,
            launched,
            Self::launched_in(run, process, launched),
        ))
    }

    /// Its path is the part of the whole trace's path that lies in it.
    fn span(run: &Run, wanted: Span) -> Result<Self, String> {
        let (trace, whole) = (&run.trace, Self::whole(run));
        let span = wanted.overlap(trace.span).ok_or_else(|| {
            format!(
                "That span holds none of the trace, which runs from {} to {} ns.",
                trace.span.start.0, trace.span.end.0
            )
        })?;
        let anchor = if span.end <= whole.span.end { whole.anchor } else { host_end(trace) };
        let position = |time: Nanos| trace.ops.partition_point(|op| op.start < time);
        let ops = (position(span.start)..position(span.end)).into();
        Ok(Self {
            span,
            label: format!("{} to {}", span.start, span.end),
            anchor,
            ops,
            launched: span,
            is_whole: false,
        })
    }

    /// The steps that start in the window.
    pub fn steps<'a>(&self, steps: &'a StepList) -> impl Iterator<Item = StepId> + Clone + use<'a> {
        let position = |time: Nanos| steps.list.partition_point(|step| step.host.start < time);
        let range = if self.is_whole {
            0..steps.list.len()
        } else {
            position(self.launched.start)..position(self.launched.end)
        };
        range.map(StepId::at)
    }
}
