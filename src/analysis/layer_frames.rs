//! Host events that are named like a model's layers: numbered ranges, and frames of PyTorch modules.

use regex::Regex;

use super::operators::{Enclosing, outwards};
use super::{Derived, Run};
use crate::model::{HostEvent, HostId, HostKind, Id, Map, Set, Sym, Trace};

const NUMBERED: &str =
    r"(?:(?:(?:^|[^A-Za-z])(?:layer|block)|Layer|Block)s?(?:_idx|_id)?[ ._\[#:=]*|\bh\.)([0-9]{1,6})\b";
const MODULE_ENDINGS: [&str; 3] = ["Layer", "Block", "Bottleneck"];
/// A container may be named like a layer, as may a layer's parts.
const LEVELS: usize = 3;
const DEEPEST: usize = 16;
/// Modules are looked for this many frames out from a layer.
const MAX_FRAMES_OUT: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    Number(u32, Model),
    /// A module's frame, whose own number counts only modules of its class.
    Module(Sym, Model),
}

impl Label {
    pub fn model(self) -> Model {
        let (Self::Number(_, model) | Self::Module(_, model)) = self;
        model
    }
}

/// One of the models that a step runs, such as a vision tower or a text encoder. Frames are of one
/// model if they are of one class, or lie in modules of the same classes. Ranges are if they have one
/// path, such as `visual.blocks.`, or none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Model(usize);

pub struct Frames {
    labels: Map<Sym, Label>,
    /// The innermost event named like a layer that each host event is, or is inside. Empty with none.
    nearest: Enclosing,
}

fn module_class(name: &str) -> Option<&str> {
    Some(name.strip_prefix("nn.Module: ")?.rsplit_once('_')?.0)
}

fn is_layer_class(class: &str) -> bool {
    class.contains("coderLayer") || MODULE_ENDINGS.iter().any(|end| class.ends_with(end))
}

#[derive(Default)]
struct Models<'a> {
    by_class: Map<&'a str, Model>,
    by_owners: Map<Vec<&'a str>, Model>,
    by_path: Map<&'a str, Model>,
}

impl<'a> Models<'a> {
    fn unused(&self) -> Model {
        Model(self.by_class.len() + self.by_path.len())
    }

    /// `before` is a range's name up to its number.
    fn of_range(&mut self, before: &'a str) -> Model {
        let path = before.rsplit(|letter: char| !letter.is_alphanumeric() && !"._".contains(letter)).next();
        let unused = self.unused();
        *self.by_path.entry(path.filter(|path| path.ends_with('.')).unwrap_or_default()).or_insert(unused)
    }

    fn of_frame(&mut self, trace: &'a Trace, layer: &HostEvent, class: &'a str) -> Model {
        let outward = outwards(trace, layer.parent).take(MAX_FRAMES_OUT);
        let owners: Vec<&str> = outward.filter_map(|outer| module_class(&trace[trace[outer].name])).collect();
        let known = self.by_class.get(class).or(self.by_owners.get(&owners));
        let model = known.copied().unwrap_or(self.unused());
        self.by_class.insert(class, model);
        self.by_owners.insert(owners, model);
        model
    }
}

impl Derived for Frames {
    fn derive(run: &Run) -> Self {
        let (trace, numbered) = (&run.trace, Regex::new(NUMBERED).ok());
        let (mut labels, mut seen) = (Map::default(), vec![false; trace.strings.len()]);
        let mut models = Models::default();
        for event in
            trace.host.iter().filter(|event| matches!(event.kind(), HostKind::Range | HostKind::Python))
        {
            if std::mem::replace(&mut seen[event.name.index()], true) {
                continue;
            }
            let name = &trace[event.name];
            let number = || {
                let digits = numbered.as_ref()?.captures(name)?.get(1)?;
                Some((&name[..digits.start()], digits.as_str().parse().ok()?))
            };
            if let Some(class) = module_class(name).filter(|class| is_layer_class(class)) {
                labels.insert(event.name, Label::Module(event.name, models.of_frame(trace, event, class)));
            } else if let Some((before, number)) = (event.kind() == HostKind::Range).then(number).flatten() {
                labels.insert(event.name, Label::Number(number, models.of_range(before)));
            }
        }
        let nearest = match labels.is_empty() {
            true => Enclosing::default(),
            false => Enclosing::new(trace, |event| labels.contains_key(&event.name)),
        };
        Self { labels, nearest }
    }
}

impl Frames {
    /// The depths of nesting at which to look for layers, from the outermost.
    pub fn levels(&self) -> std::ops::Range<usize> {
        0..if self.labels.is_empty() { 0 } else { LEVELS }
    }

    /// The label `level` steps in from the outermost around `event`.
    pub fn label_at(&self, trace: &Trace, event: HostId, level: usize) -> Option<Label> {
        let outward = || self.nearest.around(trace, event).take(DEEPEST);
        let frame = outward().nth(outward().count().checked_sub(level + 1)?)?;
        self.labels.get(&trace[frame].name).copied()
    }

    /// Whether most of `events` lie in layers of their own.
    pub fn tell_apart(&self, trace: &Trace, events: &[HostId]) -> bool {
        self.levels().any(|level| {
            let labels: Set<Label> =
                events.iter().filter_map(|&event| self.label_at(trace, event, level)).collect();
            labels.len() > 2 && labels.len() * 4 > events.len() * 3
        })
    }
}
