//! Who the path's time goes to, by name.

use std::cmp::Reverse;

use super::{Cause, Owner, Path};
use crate::model::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Who {
    /// GPU operations of this name.
    Op(Sym),
    /// Host events of this name, while nothing ran inside them.
    Host(Sym),
    /// Delays of one cause, or host time outside any event.
    Nobody,
}

#[derive(Clone, Debug)]
pub struct Contributor {
    pub who: Who,
    pub cause: Cause,
    pub time: Nanos,
    /// How many separate stretches make up `time`.
    pub count: usize,
    /// The longest of them, and its event.
    pub longest: (Span, Option<EventRef>),
}

/// By falling time. The times add up to the window.
pub fn contributors(trace: &Trace, path: &Path) -> Vec<Contributor> {
    let mut found: Map<(Who, Cause), Contributor> = Map::default();
    let mut add = |who: Who, cause: Cause, span: Span, event: Option<EventRef>| {
        let entry = found.entry((who, cause)).or_insert(Contributor {
            who,
            cause,
            time: Nanos::ZERO,
            count: 0,
            longest: (span, event),
        });
        entry.time += span.length();
        entry.count += 1;
        if span.length() > entry.longest.0.length() {
            entry.longest = (span, event);
        }
    };
    for segment in path.segments() {
        match segment.owner {
            Owner::Op(op) => {
                add(Who::Op(trace[op].name), segment.cause, segment.span, Some(EventRef::Op(op)))
            }
            Owner::Before(op) => add(Who::Nobody, segment.cause, segment.span, Some(EventRef::Op(op))),
            Owner::Thread(thread) => {
                for (span, event) in trace.self_times(thread, segment.span) {
                    let named = event.filter(|_| segment.cause == Cause::Host);
                    add(
                        named.map_or(Who::Nobody, |event| Who::Host(trace[event].name)),
                        segment.cause,
                        span,
                        event.map(EventRef::Host),
                    );
                }
            }
        }
    }
    let mut found: Vec<Contributor> = found.into_values().collect();
    found.sort_unstable_by_key(|contributor| (Reverse(contributor.time), contributor.longest.0));
    found
}

impl Contributor {
    pub fn name<'a>(&self, trace: &'a Trace) -> &'a str {
        match (self.who, self.cause) {
            (Who::Op(name) | Who::Host(name), _) => &trace[name],
            (_, Cause::Launch) => "From launch calls to their operations",
            (_, Cause::Gap) => "Gaps between GPU operations",
            (_, Cause::Unknown) => "Waiting on work that the file lacks",
            _ => "Host time outside any recorded event",
        }
    }
}
