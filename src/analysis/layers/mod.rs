//! The model's layers: which of a step's operations belong to which.

pub mod across;
pub mod batch_fit;
pub mod benchmark;
mod inferred;
pub mod naming;
mod passes;
pub mod profile;
mod recorded;
pub mod sample;
#[cfg(test)]
pub mod tests;
pub mod timelines;

use std::cmp::Reverse;
use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

pub use passes::Pass;

use super::loops::Doubt;
use super::statistics::grouped;
use super::steps::{Phase, Steps};
use super::window::Window;
use super::{Derived, Run};
use crate::model::{Id, IdVec, Map, OpId, ProcessId, Sort, Span, Sym, Trace};

/// How many operations are searched for repetition, over all of a trace's distinct steps.
const MAX_SEARCHED: usize = 400_000;
/// However many that is, this many distinct steps of each phase are searched.
const MIN_SEARCHED_STEPS: usize = 4;
/// Steps whose lengths differ by at most one operation in this many differ only by lost records.
const LOST_ONE_IN: usize = 20;
/// Every distinct step is held against every other, so only the commonest take part.
const MAX_VOTERS: usize = 2000;

/// How layers were found. Serialised names are part of the output: never change one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Ranges,
    Modules,
    /// From the ranges or modules of an eager or capture trace.
    Carried,
    Repetition,
    #[default]
    None,
}

impl Method {
    /// Completes "24 layers, …".
    pub fn label(self) -> &'static str {
        match self {
            Self::Ranges => "recorded as ranges",
            Self::Modules => "recorded as module frames",
            Self::Carried => "carried over from another trace",
            Self::Repetition => "inferred from the repetition of kernels",
            Self::None => "neither recorded nor inferred",
        }
    }

    pub fn is_inferred(self) -> bool {
        !matches!(self, Self::Ranges | Self::Modules)
    }
}

/// One run through one layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub layer: u32,
    /// In [`Pass::ops`].
    pub positions: Range<usize>,
    pub backward: bool,
}

/// Where an operation lies in the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Place {
    Before,
    Layer(u32),
    /// After the first pass through the layers, and in none.
    After,
}

impl Place {
    pub fn layer(self) -> Option<u32> {
        if let Self::Layer(layer) = self { Some(layer) } else { None }
    }

    pub fn label(self) -> String {
        match self {
            Self::Before => "Before the layers".to_owned(),
            Self::Layer(layer) => format!("Layer {layer}"),
            Self::After => "After the layers".to_owned(),
        }
    }
}

/// The layers of one step.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// In order, and never overlapping.
    pub stretches: Vec<Stretch>,
    /// Each layer once, rising. Ranges keep their own numbers; the rest count from 0.
    pub numbers: Vec<u32>,
    pub method: Method,
    /// From 0 to 1. Recorded layers have 1.
    pub confidence: f64,
    /// With no layers, why.
    pub doubt: Doubt,
}

impl Layout {
    fn new(mut stretches: Vec<Stretch>, method: Method) -> Self {
        stretches.order_by_key(|stretch| stretch.positions.start);
        let mut numbers: Vec<u32> = stretches.iter().map(|stretch| stretch.layer).collect();
        numbers.sort_unstable();
        numbers.dedup();
        let method = if numbers.is_empty() { Method::None } else { method };
        Self { method, stretches, numbers, confidence: 1.0, doubt: Doubt::default() }
    }

    pub fn stretch_at(&self, position: usize) -> Option<&Stretch> {
        let started =
            &self.stretches[..self.stretches.partition_point(|own| own.positions.start <= position)];
        started.last().filter(|stretch| position < stretch.positions.end)
    }

    pub fn place(&self, position: usize) -> Place {
        match self.stretch_at(position) {
            Some(stretch) => Place::Layer(stretch.layer),
            None if self.stretches.first().is_some_and(|first| first.positions.start <= position) => {
                Place::After
            }
            None => Place::Before,
        }
    }

    /// Equal for steps that agree on the model's layers and on how often they run through them.
    fn outline(&self) -> (usize, usize) {
        (self.numbers.len(), self.stretches.len())
    }
}

/// The positions of passes that run the same kernels in the same order, the commonest sequence first.
fn by_sequence<'a>(trace: &Trace, passes: impl Iterator<Item = &'a [OpId]>) -> Vec<Vec<usize>> {
    let mut groups: Map<Vec<Sym>, Vec<usize>> = Map::default();
    for (index, ops) in passes.enumerate() {
        groups.entry(ops.iter().map(|&op| trace[op].name).collect()).or_default().push(index);
    }
    let mut groups: Vec<Vec<usize>> = groups.into_values().collect();
    groups.order_by_key(|group| (Reverse(group.len()), Reverse(group[0])));
    groups
}

/// Gives each pass its layers: those that are recorded, or else those that repeat.
fn lay_out(run: &Run, passes: &mut [Pass]) {
    let trace = &run.trace;
    let (mut searched, mut of_phase) = (0, Map::<Phase, usize>::default());
    let mut laid_out: Vec<Vec<usize>> = Vec::new();
    for group in by_sequence(trace, passes.iter().map(|pass| &pass.ops[..])) {
        // The last is the least likely to be warming up, and the first to be cut short.
        let recorded = [group[group.len() - 1], group[0]]
            .into_iter()
            .find_map(|index| recorded::of_step(run, &passes[index].ops));
        let pass = &passes[group[group.len() / 2]];
        let earlier = of_phase.entry(pass.batch.phase).or_default();
        let may_search = searched < MAX_SEARCHED || *earlier < MIN_SEARCHED_STEPS;
        (searched, *earlier) = (searched + pass.ops.len(), *earlier + 1);
        let layout = Rc::new(match (recorded, may_search) {
            (Some(layout), true) => inferred::complete(run, pass, layout),
            (None, true) => inferred::layout(run, pass),
            (recorded, false) => recorded.unwrap_or_default(),
        });
        group.iter().for_each(|&index| passes[index].layout = layout.clone());
        laid_out.extend(may_search.then_some(group));
    }
    agree(run, passes, &laid_out);
}

/// Gives a step that lost records the layers that most steps like it have. Each group is one sequence.
fn agree(run: &Run, passes: &mut [Pass], groups: &[Vec<usize>]) {
    for group in groups.iter().take(MAX_VOTERS) {
        let own = &passes[group[0]];
        let alike = groups.iter().take(MAX_VOTERS).filter(|other| {
            let other = &passes[other[0]];
            (other.process, other.batch.phase) == (own.process, own.batch.phase)
                && other.ops.len().abs_diff(own.ops.len()) <= 1 + own.ops.len() / LOST_ONE_IN
        });
        let votes = grouped(alike.map(|other| (passes[other[0]].layout.outline(), other)));
        let winner = votes.iter().max_by_key(|(outline, voters)| {
            (voters.iter().map(|voter| voter.len()).sum::<usize>(), *outline)
        });
        let Some((_, voters)) = winner.filter(|(outline, _)| *outline != own.layout.outline()) else {
            continue;
        };
        let Some(fullest) = voters.iter().map(|voter| &passes[voter[0]]).max_by_key(|pass| pass.ops.len())
        else {
            continue;
        };
        if own.layout.method.is_inferred() {
            let layout = if fullest.layout.numbers.is_empty() {
                fullest.layout.clone()
            } else {
                Rc::new(inferred::copied(run, fullest, own))
            };
            group.iter().for_each(|&index| passes[index].layout = layout.clone());
        }
    }
}

/// One run of one layer on the GPU.
pub struct Instance {
    pub layer: u32,
    /// From the start of its first operation to the end of its last.
    pub span: Span,
    pub process: ProcessId,
    pub backward: bool,
    pub inferred: bool,
}

pub struct Layers {
    /// One for each step, or with no steps one for each process.
    pub passes: Vec<Pass>,
    of_op: IdVec<OpId, Option<u32>>,
}

impl Derived for Layers {
    fn derive(run: &Run) -> Self {
        let mut passes = passes::of_steps(run);
        if passes.iter().all(|pass| pass.ops.is_empty()) {
            passes = passes::of_window(&run.trace, &Window::whole(run));
        }
        lay_out(run, &mut passes);
        let mut of_op: IdVec<OpId, Option<u32>> = vec![None; run.trace.ops.len()].into();
        for pass in &passes {
            for stretch in &pass.layout.stretches {
                pass.ops[stretch.positions.clone()].iter().for_each(|&op| of_op[op] = Some(stretch.layer));
            }
        }
        Self { passes, of_op }
    }
}

/// From the first start to the last end.
pub fn hull(trace: &Trace, ops: &[OpId]) -> Option<Span> {
    ops.iter().map(|&op| trace[op].span()).reduce(Span::hull)
}

impl Layers {
    pub fn layer_of(&self, op: OpId) -> Option<u32> {
        self.of_op[op]
    }

    /// Every run of every layer, by start.
    pub fn instances(&self, trace: &Trace) -> Vec<Instance> {
        let mut instances = Vec::new();
        for pass in &self.passes {
            instances.extend(pass.layout.stretches.iter().filter_map(|stretch| {
                Some(Instance {
                    layer: stretch.layer,
                    span: hull(trace, &pass.ops[stretch.positions.clone()])?,
                    process: pass.process,
                    backward: stretch.backward,
                    inferred: pass.layout.method.is_inferred(),
                })
            }));
        }
        instances.order_by_key(|instance| instance.span.start);
        instances
    }

    /// The steps with work that start in `window`, or with none the window's own work.
    pub fn passes_in(&self, run: &Run, window: &Window) -> Vec<Pass> {
        let mut passes: Vec<Pass> = if window.is_whole {
            self.passes.clone()
        } else {
            let all = run.get::<Steps>();
            let steps = window.steps(&all).filter_map(|step| self.passes.get(step.index()));
            // A range may open with a step and still be only a part of it.
            let is_inside =
                |pass: &&Pass| pass.step.is_some_and(|step| all.list[step].host.end <= window.launched.end);
            steps.filter(is_inside).cloned().collect()
        };
        passes.retain(|pass| !pass.ops.is_empty());
        if passes.is_empty() { without_steps(run, window) } else { passes }
    }
}

/// A window's work as one pass for each process, whatever steps it has.
fn without_steps(run: &Run, window: &Window) -> Vec<Pass> {
    let mut passes = passes::of_window(&run.trace, window);
    lay_out(run, &mut passes);
    passes
}
