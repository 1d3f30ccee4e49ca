//! Carries operators, shapes and layers from an eager or a capture trace to the kernels that graphs replay.

use std::cmp::Reverse;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::batch_fit::{BatchFit, BatchSize, is_draft_capture};
use super::recorded;
use super::sample::groups;
use super::timelines::plain_name;
use super::{Layers, Layout, Method, Pass, by_sequence};
use crate::analysis::Run;
use crate::analysis::align::{Key, Keys, Match, align};
use crate::analysis::classes::{Class, Classes, by_name};
use crate::analysis::layer_frames::{Frames, Label, Model};
use crate::analysis::links::Links;
use crate::analysis::operators::{operators_around, source_of};
use crate::analysis::work::LentCall;
use crate::model::{
    ArgValue, CallId, CallKind, HostEvent, HostId, HostKind, IdVec, Map, Nanos, OpId, Set, Sort, Trace,
};

const MAX_SEQUENCES: usize = 256;
const MAX_EAGER_STEPS: usize = 8;
/// How many sequences are aligned with a step: those that share the most kernels with it.
const MAX_TRIED: usize = 4;
const MAX_ALIGNED: usize = 400_000;
/// With fewer of the replayed operations found than this, the other trace is of another model.
const MIN_FOUND: f64 = 0.3;

/// What the other trace knows of a launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// A captured CUDA launch does not say which kernel it is of.
    pub kernel: Option<String>,
    pub class: Class,
    pub operator: Option<String>,
    pub shapes: Option<String>,
    pub call: Option<LentCall>,
}

impl Origin {
    fn for_batch(&self, fit: BatchFit) -> Self {
        if fit.is_wrong() { Self { shapes: None, call: None, ..self.clone() } } else { self.clone() }
    }
}

/// The launches of one capture, or of one eager step.
#[derive(Serialize, Deserialize)]
pub struct Sequence {
    pub label: String,
    size: Option<BatchSize>,
    /// Of a draft model, in speculative decoding.
    is_draft: bool,
    is_captured: bool,
    /// Each a position in [`NameSource::origins`], and its recorded layer.
    launches: Vec<(u32, Option<u32>)>,
}

/// The launches of an eager or a capture trace, from which another trace takes names.
#[derive(Default, Serialize, Deserialize)]
pub struct NameSource {
    origins: Vec<Origin>,
    sequences: Vec<Sequence>,
}

struct Collector<'a> {
    trace: &'a Trace,
    file: &'a str,
    frames: Rc<Frames>,
    known: Map<Origin, u32>,
    source: NameSource,
}

/// The innermost operator around `event`, and the shapes of the innermost that recorded any.
pub fn operator_and_shapes(trace: &Trace, event: Option<HostId>) -> (Option<String>, Option<String>) {
    let mut operators = operators_around(trace, event).map(|event| &trace[event]).peekable();
    let name = operators.peek().map(|operator| trace[operator.name].to_owned());
    (name, operators.find_map(|operator| trace.text_arg(operator.args, "Input Dims")).map(Into::into))
}

impl Collector<'_> {
    fn add(&mut self, sequence: Sequence, launches: Vec<(Option<HostId>, Option<&str>, Option<Class>)>) {
        let events: Vec<Option<HostId>> = launches.iter().map(|launch| launch.0).collect();
        let layout = recorded::of_capture(self.trace, &self.frames, &events).unwrap_or_default();
        let mut latest = None;
        let launch = |(position, (event, kernel, class)): (usize, (_, Option<&str>, Option<Class>))| {
            let (operator, shapes) = operator_and_shapes(self.trace, event);
            let class = class.unwrap_or_else(|| by_name(kernel.or(operator.as_deref()).unwrap_or_default()));
            let call = LentCall::of(self.trace, event, kernel, &mut latest);
            let origin = Origin { kernel: kernel.map(str::to_owned), class, operator, shapes, call };
            let index = *self.known.entry(origin).or_insert_with_key(|origin| {
                self.source.origins.push(origin.clone());
                self.source.origins.len() as u32 - 1
            });
            (index, layout.place(position).layer())
        };
        let launches = launches.into_iter().enumerate().map(launch).collect();
        self.source.sequences.push(Sequence { launches, ..sequence });
    }

    fn add_capture(&mut self, label: String, calls: &[CallId]) {
        let trace = self.trace;
        let launch = |&call: &CallId| {
            let (kernel, class) = match (trace[call].kind, trace.arg(trace.call_event(call).args, "kernel")) {
                (CallKind::AsyncCopy, _) => (Some("Memcpy"), Some(Class::Memory)),
                (CallKind::Fill, _) => (Some("Memset"), Some(Class::Memory)),
                (_, Some(ArgValue::Text(name))) => (Some(&trace[name]), None),
                _ => (None, None),
            };
            (Some(trace[call].event), kernel, class)
        };
        let size = BatchSize::of_range(&label).or(BatchSize::of_file(self.file));
        let sequence = Sequence {
            label,
            size,
            is_draft: is_draft_capture(self.file),
            is_captured: true,
            launches: Vec::new(),
        };
        self.add(sequence, calls.iter().map(launch).collect());
    }

    /// Engines mark each batch size's graphs with one range. Without those, a step may replay one of
    /// the graphs or all of them.
    fn add_captures(&mut self, captured: &[CallId]) {
        let trace = self.trace;
        let is_wrapped = |call: CallId| {
            trace.call_event(call).parent.is_some_and(|outer| trace[outer].kind() == HostKind::Call)
        };
        let calls: Vec<CallId> = captured.iter().copied().filter(|&call| !is_wrapped(call)).collect();
        let is_capture =
            |event: &&HostEvent| event.kind() == HostKind::Range && trace[event.name].starts_with("capture_");
        let position = |time: Nanos| calls.partition_point(|&call| trace.call_event(call).start < time);
        for range in trace.host.iter().filter(is_capture).take(MAX_SEQUENCES) {
            self.add_capture(
                trace[range.name].to_owned(),
                &calls[position(range.start)..position(range.end)],
            );
        }
        self.source.sequences.retain(|sequence| !sequence.launches.is_empty());
        if !self.source.sequences.is_empty() || calls.is_empty() {
            return;
        }
        self.add_capture("its graphs".to_owned(), &calls);
        let begins = trace.calls.iter().filter(|call| call.kind == CallKind::BeginCapture);
        let starts: Vec<usize> =
            begins.map(|call| position(trace[call.event].start)).chain([calls.len()]).collect();
        let graphs = starts.windows(2).map(|pair| &calls[pair[0]..pair[1]]).enumerate();
        for (index, graph) in
            graphs.filter(|(_, graph)| (1..calls.len()).contains(&graph.len())).take(MAX_SEQUENCES)
        {
            self.add_capture(format!("graph {index}"), graph);
        }
    }
}

impl NameSource {
    /// SGLang gives a capture's batch size only in the name of its `file`.
    pub fn of(run: &Run, file: &str) -> Self {
        let (trace, classes) = (&run.trace, run.get::<Classes>());
        let mut collector =
            Collector { trace, file, frames: run.get(), known: Map::default(), source: Self::default() };
        collector.add_captures(&run.get::<Links>().captured);
        let mut passes = run.get::<Layers>().passes.clone();
        let is_eager = |op: OpId| {
            !trace.is_replayed(op) || trace.node_of(op).is_some_and(|node| trace[node].captured_in.is_some())
        };
        passes.retain(|pass| pass.ops.iter().filter(|&&op| is_eager(op)).count() * 2 > pass.ops.len());
        for group in groups(passes).iter().take(MAX_EAGER_STEPS) {
            let pass = group.typical(trace, None);
            let launch =
                |&op: &OpId| (source_of(trace, op), Some(plain_name(trace, op)), Some(classes.of(op)));
            let label = format!("an eager step ({})", group.shape.label());
            let sequence = Sequence {
                label,
                size: tokens_of(pass).map(BatchSize::Tokens),
                is_draft: pass.batch.phase.is_draft(),
                is_captured: false,
                launches: Vec::new(),
            };
            collector.add(sequence, pass.ops.iter().map(launch).collect());
        }
        collector.source
    }
}

fn tokens_of(pass: &Pass) -> Option<u64> {
    pass.batch.tokens.or(pass.batch.requests)
}

/// A launch of the other trace.
#[derive(Clone, Copy)]
pub struct SourceLaunch<'a> {
    pub origin: &'a Origin,
    pub layer: Option<u32>,
}

/// One step against the sequence that fits it best.
pub struct Naming<'a> {
    /// Which of the sources has the sequence.
    pub source: usize,
    pub sequence: &'a Sequence,
    /// For each operation of the step. With no reason, the launch was unnamed and is matched by order.
    pub matches: Vec<Option<(SourceLaunch<'a>, Option<Match>)>>,
    /// The sequence's launches that no operation stands for.
    pub unused: Vec<SourceLaunch<'a>>,
    /// The share of the step's replayed operations that were found by name or by order.
    pub found: f64,
    pub fit: BatchFit,
}

impl<'a> Naming<'a> {
    fn against(
        run: &'a Run,
        pass: &Pass,
        (index, source): (usize, &'a NameSource),
        sequence: &'a Sequence,
    ) -> Self {
        let (trace, classes, mut keys) = (&run.trace, run.get::<Classes>(), Keys::default());
        let resolve = |&(origin, layer): &(u32, Option<u32>)| {
            Some(SourceLaunch { origin: source.origins.get(origin as usize)?, layer })
        };
        let launches: Vec<SourceLaunch<'a>> = sequence.launches.iter().filter_map(resolve).collect();
        let is_replayed = |at: usize| trace.is_replayed(pass.ops[at]);
        let own: Vec<usize> =
            (0..pass.ops.len()).filter(|&at| !sequence.is_captured || is_replayed(at)).collect();
        let is_unnamed = launches.iter().any(|launch| launch.origin.kernel.is_none());
        let (mut matches, mut unused) = (vec![None; pass.ops.len()], Vec::new());
        let fits = |(launch, &at): (&SourceLaunch<'_>, &usize)| {
            launch.origin.kernel.as_ref().is_none_or(|kernel| kernel == plain_name(trace, pass.ops[at]))
        };
        if is_unnamed && launches.len() == own.len() && launches.iter().zip(&own).all(fits) {
            launches.iter().zip(&own).for_each(|(&launch, &at)| matches[at] = Some((launch, None)));
        } else {
            // A compiled kernel's operator bears the kernel's name.
            let name = |origin: &'a Origin| {
                origin.kernel.as_deref().or(origin.operator.as_deref()).unwrap_or_default()
            };
            let theirs: Vec<Key> = launches
                .iter()
                .map(|launch| keys.of(name(launch.origin), None, launch.origin.class))
                .collect();
            let ops = own.iter().map(|&at| pass.ops[at]);
            let ours: Vec<Key> = ops.map(|op| keys.of(plain_name(trace, op), None, classes.of(op))).collect();
            for pairing in align(&theirs, &ours) {
                let parts = &launches[pairing.a];
                unused.extend(parts.iter().filter(|_| pairing.how == Match::Removed));
                for &at in &own[pairing.b] {
                    let alike = parts.iter().find(|part| part.origin.class == classes.of(pass.ops[at]));
                    matches[at] = alike.or(parts.first()).map(|&launch| (launch, Some(pairing.how)));
                }
            }
        }
        let weakest = Some(if is_unnamed { Match::Class } else { Match::Variant });
        let replayed = || (0..pass.ops.len()).filter(|&at| is_replayed(at));
        let found = replayed().filter(|&at| matches[at].is_some_and(|(_, how)| how <= weakest)).count();
        Self {
            source: index,
            sequence,
            fit: BatchFit::of(sequence.size, &pass.batch),
            matches,
            unused,
            found: found as f64 / replayed().count().max(1) as f64,
        }
    }

    /// `None` if the sources have no launches. Of sequences that fit equally well, engines replay
    /// the smallest batch that holds the step.
    pub fn best(run: &'a Run, pass: &Pass, sources: &[&'a NameSource]) -> Option<Self> {
        let trace = &run.trace;
        let names: Set<&str> = pass.ops.iter().map(|&op| plain_name(trace, op)).collect();
        let replayed = pass.ops.iter().filter(|&&op| trace.is_replayed(op)).count();
        let mut candidates = Vec::new();
        for (index, &source) in sources.iter().enumerate() {
            let is_foreign =
                |origin: &Origin| origin.kernel.as_deref().is_some_and(|name| !names.contains(name));
            let foreign: Vec<bool> = source.origins.iter().map(is_foreign).collect();
            for sequence in source.sequences.iter().filter(|own| !own.is_draft || pass.batch.phase.is_draft())
            {
                let launches = sequence.launches.iter();
                let strangers =
                    launches.filter(|launch| foreign.get(launch.0 as usize) == Some(&true)).count();
                let wanted = if sequence.is_captured { replayed } else { pass.ops.len() };
                let misfit = strangers + (sequence.launches.len() - strangers).abs_diff(wanted);
                let fit = BatchFit::of(sequence.size, &pass.batch);
                candidates.push(((fit.is_wrong(), misfit, fit), (index, source), sequence));
            }
        }
        candidates.order_by_key(|candidate| candidate.0);
        let tried = candidates.into_iter().take(MAX_TRIED);
        let namings = tried.map(|(_, source, sequence)| Self::against(run, pass, source, sequence));
        namings.min_by_key(|naming| {
            (!naming.is_related(), naming.fit.is_wrong(), Reverse(naming.found.to_bits()))
        })
    }

    /// What the other trace knows of the operation at `position`, unless it is of another model.
    /// Shapes are left out if they are those of another batch.
    pub fn origin_at(&self, position: usize) -> Option<Origin> {
        let (launch, _) = self.matches[position].filter(|_| self.is_related())?;
        Some(launch.origin.for_batch(self.fit))
    }

    pub fn is_related(&self) -> bool {
        self.found >= MIN_FOUND
    }

    /// The step's layers, if the other trace recorded its own.
    pub fn layout(&self) -> Option<Layout> {
        let label = |found: &Option<(SourceLaunch<'_>, _)>| {
            Some(Label::Number(found.as_ref()?.0.layer?, Model::default()))
        };
        recorded::layout(&self.matches.iter().map(label).collect::<Vec<_>>(), Method::Carried)
    }
}

/// What was carried over to each replayed operation of a trace.
pub struct Carried {
    /// Each with the name of the file that it came from.
    origins: Vec<(Origin, Rc<str>)>,
    of_op: IdVec<OpId, Option<u32>>,
}

impl Carried {
    pub fn new(run: &Run, sources: &[(&str, &NameSource)]) -> Self {
        let (trace, layers) = (&run.trace, run.get::<Layers>());
        let (names, sources): (Vec<Rc<str>>, Vec<&NameSource>) =
            sources.iter().map(|&(name, source)| (name.into(), source)).unzip();
        let mut carried = Self { origins: Vec::new(), of_op: vec![None; trace.ops.len()].into() };
        let (mut known, mut aligned): (Map<(&Origin, usize, bool), u32>, usize) = Default::default();
        for mut alike in by_sequence(trace, layers.passes.iter().map(|pass| &pass.ops[..])) {
            let replays = |pass: &Pass| pass.ops.iter().filter(|&&op| trace.is_replayed(op)).count();
            let kind = |index: &usize| {
                (
                    layers.passes[*index].batch.phase,
                    tokens_of(&layers.passes[*index]),
                    replays(&layers.passes[*index]),
                )
            };
            alike.sort_by_cached_key(kind);
            for batch in alike.chunk_by(|a, b| kind(a) == kind(b)).filter(|batch| kind(&batch[0]).2 > 0) {
                let pass = &layers.passes[batch[0]];
                let naming = (aligned < MAX_ALIGNED).then(|| Naming::best(run, pass, &sources)).flatten();
                aligned += pass.ops.len();
                let Some(naming) = naming.filter(Naming::is_related) else { continue };
                for (position, found) in naming.matches.iter().enumerate() {
                    let Some((launch, _)) = found.filter(|_| trace.is_replayed(pass.ops[position])) else {
                        continue;
                    };
                    let index = *known
                        .entry((launch.origin, naming.source, naming.fit.is_wrong()))
                        .or_insert_with(|| {
                            carried
                                .origins
                                .push((launch.origin.for_batch(naming.fit), names[naming.source].clone()));
                            carried.origins.len() as u32 - 1
                        });
                    batch
                        .iter()
                        .for_each(|&pass| carried.of_op[layers.passes[pass].ops[position]] = Some(index));
                }
            }
        }
        carried
    }

    /// With the name of the file that it came from.
    pub fn of(&self, op: OpId) -> Option<(&Origin, &str)> {
        let (origin, file) = &self.origins[self.of_op[op]? as usize];
        Some((origin, file))
    }
}
