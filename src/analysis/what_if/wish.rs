//! Changes as users write them, in options and in the URL fragment.

use super::{Change, Model};
use crate::analysis::classes::{Class, Classes};
use crate::analysis::dependencies::Place;
use crate::analysis::intervals::Intervals;
use crate::analysis::layers::Layers;
use crate::analysis::names::{short_host_name, short_name};
use crate::analysis::{Run, pattern};
use crate::model::*;
use crate::protocol::{Link, Params};
use crate::units::format::ellipsis;

/// Keeps every time far from overflowing.
const LARGEST_FACTOR: f64 = 1e6;

/// A kind of change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lever {
    Kernels,
    Class,
    Range,
    Layer,
    Event,
    Host,
    Remove,
    DropSync,
    NoHost,
}

impl Lever {
    pub const ALL: [Self; 9] = [
        Self::Kernels,
        Self::Class,
        Self::Range,
        Self::Layer,
        Self::Event,
        Self::Host,
        Self::Remove,
        Self::DropSync,
        Self::NoHost,
    ];

    /// Its flag and its parameter: never change one.
    pub const fn option(self) -> &'static str {
        match self {
            Self::Kernels => "scale",
            Self::Class => "scale-class",
            Self::Range => "scale-range",
            Self::Layer => "scale-layer",
            Self::Event => "scale-event",
            Self::Host => "scale-host",
            Self::Remove => "remove",
            Self::DropSync => "drop-sync",
            Self::NoHost => "no-host",
        }
    }

    pub fn has_factor(self) -> bool {
        !matches!(self, Self::Remove | Self::DropSync | Self::NoHost)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wish {
    pub lever: Lever,
    /// A pattern, a class, a layer or an event.
    pub subject: String,
    /// 0 for the levers that have none.
    pub factor: f64,
}

/// Reads `SUBJECT=FACTOR`. The subject may itself hold an equals sign.
pub fn split_factor(text: &str) -> Result<(&str, f64), String> {
    let (subject, number) = text
        .rsplit_once('=')
        .ok_or_else(|| format!("`{text}` has no factor. Write `{text}=0.5` for twice as fast."))?;
    match number.trim().parse::<f64>() {
        Ok(factor) if (0.0..=LARGEST_FACTOR).contains(&factor) => Ok((subject, factor.abs())),
        Ok(factor) if factor < 0.0 => Err(format!(
            "The factor in `{text}` is negative. It multiplies durations: 0.5 is twice as fast, and 0 is free."
        )),
        _ => Err(format!("The factor in `{text}` is not a number from 0 to a million.")),
    }
}

fn exactly(name: &str) -> String {
    format!("^{}$", regex::escape(name))
}

impl Wish {
    /// Every GPU operation of this full name.
    pub fn kernel(name: &str, factor: f64) -> Self {
        Self { lever: Lever::Kernels, subject: exactly(name), factor }
    }

    pub fn class(class: Class, factor: f64) -> Self {
        Self { lever: Lever::Class, subject: class.key().to_owned(), factor }
    }

    /// Every operator, frame, range or call of this full name.
    pub fn host(name: &str, factor: f64) -> Self {
        Self { lever: Lever::Host, subject: exactly(name), factor }
    }

    pub fn event(event: EventRef, factor: f64) -> Self {
        Self { lever: Lever::Event, subject: event.to_string(), factor }
    }

    /// The blocking calls of this name, or inside events of this name.
    pub fn drop_sync(name: &str) -> Self {
        Self { lever: Lever::DropSync, subject: exactly(name), factor: 0.0 }
    }

    pub fn no_host() -> Self {
        Self { lever: Lever::NoHost, subject: String::new(), factor: 0.0 }
    }

    pub fn all_in(params: &Params) -> Result<Vec<Self>, String> {
        let mut wishes = Vec::new();
        for lever in Lever::ALL.into_iter().filter(|&lever| lever != Lever::NoHost) {
            for text in params.all(lever.option()) {
                let (subject, factor) = if lever.has_factor() { split_factor(text)? } else { (text, 0.0) };
                wishes.push(Self { lever, subject: subject.to_owned(), factor });
            }
        }
        wishes.extend(params.is_on(Lever::NoHost.option()).then(Self::no_host));
        Ok(wishes)
    }

    pub fn is_about_the_same_as(&self, other: &Self) -> bool {
        (self.lever, &self.subject) == (other.lever, &other.subject)
    }

    /// The value of its option.
    pub fn value(&self) -> String {
        match self.lever {
            Lever::NoHost => "1".to_owned(),
            lever if lever.has_factor() => format!("{}={}", self.subject, self.factor),
            _ => self.subject.clone(),
        }
    }

    /// Opens the what-if view with this change alone.
    pub fn link(&self) -> Link {
        let others = Lever::ALL.into_iter().filter(|&lever| lever != self.lever);
        others.fold(Link::to("what-if").and(self.lever.option(), self.value()), |link, other| {
            link.and(other.option(), "")
        })
    }

    /// The name that the subject stands for, if it is a pattern for exactly one.
    pub fn exact_name(&self) -> Option<String> {
        let mut escaped = self.subject.strip_prefix('^')?.strip_suffix('$')?.chars();
        let name: String = std::iter::from_fn(|| {
            escaped.next().and_then(|next| if next == '\\' { escaped.next() } else { Some(next) })
        })
        .collect();
        (exactly(&name) == self.subject).then_some(name)
    }

    /// What it changes, for people.
    pub fn label(&self, trace: &Trace) -> String {
        let named = |shorten: fn(&str) -> String, otherwise: &str| match self.exact_name() {
            Some(name) => shorten(&name),
            None => format!("{otherwise} matching `{}`", ellipsis(&self.subject, 40)),
        };
        match self.lever {
            Lever::Kernels | Lever::Remove => named(short_name, "kernels"),
            Lever::Host | Lever::DropSync => named(short_host_name, "host events"),
            Lever::Range => format!("GPU work of {}", named(short_host_name, "ranges")),
            Lever::Layer => format!("layer {}", self.subject),
            Lever::Class => match Class::parse(&self.subject) {
                Ok(Class::Memory) => "copies and fills".to_owned(),
                class => format!("{} kernels", class.map_or(self.subject.as_str(), |class| class.label())),
            },
            Lever::Event => match trace.event_named(&self.subject) {
                Some(EventRef::Op(op)) => format!("one {}", short_name(&trace[trace[op].name])),
                Some(EventRef::Host(event)) => format!("one {}", short_host_name(&trace[trace[event].name])),
                None => self.subject.clone(),
            },
            Lever::NoHost => "all host overhead".to_owned(),
        }
    }

    fn only_name(&self, trace: &Trace) -> Option<Sym> {
        trace.strings.find(self.exact_name()?.as_bytes())
    }

    /// Tests each distinct name once, and none when the pattern is for exactly one.
    fn matcher<'a>(&self, trace: &'a Trace) -> Result<impl FnMut(Sym) -> bool + use<'a>, String> {
        let only = self.only_name(trace);
        let pattern = only.is_none().then(|| pattern::compile(&self.subject)).transpose()?;
        let mut known: Map<Sym, bool> = Map::default();
        Ok(move |name: Sym| match &pattern {
            Some(pattern) => *known.entry(name).or_insert_with(|| pattern.is_match(&trace[name])),
            None => Some(name) == only,
        })
    }

    /// What it means in one window, or why it means nothing there.
    pub fn change(&self, run: &Run, model: &Model) -> Result<Change, String> {
        let trace = &run.trace;
        let matcher = || self.matcher(trace);
        let nothing =
            |what: &str| format!("`{}` matches no {what} in this window.", ellipsis(&self.subject, 200));
        let ops = |chosen: &mut dyn FnMut(OpId) -> bool, what: &str| {
            let ops: Vec<OpId> = model.ops.iter().copied().filter(|&op| chosen(op)).collect();
            if ops.is_empty() { Err(nothing(what)) } else { Ok(ops) }
        };
        let named_ops =
            || matcher().and_then(|mut matches| ops(&mut |op| matches(trace[op].name), "GPU operation"));
        let named_events = || {
            let events = match self.only_name(trace) {
                Some(only) => model.host_events(trace, |name| name == only),
                None => model.host_events(trace, matcher()?),
            };
            if events.is_empty() { Err(nothing("operator, frame, range or call")) } else { Ok(events) }
        };
        Ok(match self.lever {
            Lever::Kernels => Change::Ops(named_ops()?, self.factor),
            Lever::Remove => Change::Remove(named_ops()?),
            Lever::Class => {
                let (class, classes) = (Class::parse(&self.subject)?, run.get::<Classes>());
                Change::Ops(ops(&mut |op| classes.of(op) == class, "GPU operation's class")?, self.factor)
            }
            Lever::Layer => {
                let layer = self.subject.trim().parse().map_err(|_| nothing("layer's number"))?;
                let layers = run.get::<Layers>();
                Change::Ops(ops(&mut |op| layers.layer_of(op) == Some(layer), "layer's number")?, self.factor)
            }
            Lever::Range => {
                let mut is_inside = launched_in_ranges(trace, matcher()?);
                Change::Ops(ops(&mut is_inside, "marked range with GPU work")?, self.factor)
            }
            Lever::Event => match trace.event_named(&self.subject).ok_or_else(|| nothing("event"))? {
                EventRef::Op(chosen) => Change::Ops(ops(&mut |op| op == chosen, "event")?, self.factor),
                EventRef::Host(event) => {
                    trace[event].span().overlap(model.span).ok_or_else(|| nothing("event"))?;
                    Change::Host(vec![event], self.factor)
                }
            },
            Lever::Host => Change::Host(named_events()?, self.factor),
            Lever::DropSync => {
                let events = named_events().ok().filter(|events| holds_a_wait(trace, model, events));
                Change::DropSyncs(
                    matcher().and(events.ok_or_else(|| nothing("blocking call, or event around one,")))?,
                )
            }
            Lever::NoHost => Change::NoHost,
        })
    }
}

impl Change {
    pub(super) fn set_factor(&mut self, factor: f64) {
        if let Self::Ops(_, own) | Self::Host(_, own) = self {
            *own = factor;
        }
    }
}

fn holds_a_wait(trace: &Trace, model: &Model, events: &[HostId]) -> bool {
    let (covered, points) = (super::pace::covered(trace, events), &model.dependencies.points);
    let mut waits = (0..model.len())
        .filter_map(|node| model.point_of(node))
        .filter(|&at| points.blocking_call(at).is_some());
    waits.any(|point| match points.place(point) {
        Place::Host(thread, time) => {
            covered[thread].within(Span::new(time - Nanos(1), time)).next().is_some()
        }
        _ => false,
    })
}

/// Whether an operation was launched, or captured, while its process was in a range that matches.
fn launched_in_ranges<'a>(
    trace: &'a Trace,
    mut matches: impl FnMut(Sym) -> bool,
) -> impl FnMut(OpId) -> bool + 'a {
    let mut ranges: Vec<&HostEvent> =
        trace.host.iter().filter(|event| event.kind() == HostKind::Range && matches(event.name)).collect();
    ranges.sort_by_key(|range| range.start);
    let mut covered: IdVec<ProcessId, Intervals> =
        trace.processes.iter().map(|_| Intervals::default()).collect();
    ranges.into_iter().for_each(|range| covered[trace[range.thread()].process].push(range.span()));
    move |op| {
        let launch = trace[op].launch.map(|call| trace[call].event);
        let capture = trace.node_of(op).and_then(|node| trace[node].captured_in);
        launch.into_iter().chain(capture).map(|event| &trace[event]).any(|event| {
            let instant = Span::new(event.start, event.start + Nanos(1));
            covered[trace[event.thread()].process].within(instant).next().is_some()
        })
    }
}
