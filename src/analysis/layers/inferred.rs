//! Layers from the repetition of a step's kernels, and from what the steps like it agree on.

use std::ops::Range;

use super::profile::{places_of, positions_in};
use super::{Layout, Method, Pass, Stretch};
use crate::analysis::Run;
use crate::analysis::loops::{Doubt, Found, Kernel, KernelRoles, Roles, find_backward, find_layers};
use crate::analysis::steps::{Phase, Stage, Stages};
use crate::model::{Nanos, OpId, OpKind};

/// Recorded layers with less than one part in this many of the products' time are not the model's.
/// A small model's head can take several times as long as its layers.
const SIDE_PART: i64 = 10;

/// Some neighbouring operations of a step that all run forward, or all backward.
struct Section {
    backward: bool,
    kernels: Vec<Kernel>,
    /// For each kernel, its position in the step and that of the fills that prepare it.
    positions: Vec<Range<usize>>,
    end: usize,
}

impl Section {
    fn new(run: &Run, ops: &[OpId], range: Range<usize>, backward: bool) -> Self {
        let (trace, roles) = (&run.trace, run.get::<KernelRoles>());
        let mut section = Self { backward, kernels: Vec::new(), positions: Vec::new(), end: range.end };
        for at in range.clone() {
            if let Some(kernel) = roles.kernel(trace, ops[at]) {
                let fills =
                    ops[range.start..at].iter().rev().take_while(|&&op| trace[op].kind() == OpKind::Fill);
                section.kernels.push(kernel);
                section.positions.push(at - fills.count()..at + 1);
            }
        }
        section
    }

    /// A backward pass meets the layers last first.
    fn stretches(&self, found: &Found, numbers: &[u32]) -> Vec<Stretch> {
        let layers = found.passes.iter().flat_map(|borders| borders.windows(2).enumerate());
        let stretches = layers.map(|(index, pair)| {
            let is_last = index + 1 == numbers.len();
            // The last layer ends with as many copies as the one before it.
            let copies_before = |at: usize| {
                self.positions.get(at).map_or(self.end, |own| own.start) - self.positions[at - 1].end
            };
            let copies =
                if is_last && index > 0 { copies_before(pair[0]).min(copies_before(pair[1])) } else { 0 };
            let end = if is_last {
                self.positions[pair[1] - 1].end + copies
            } else {
                self.positions[pair[1]].start
            };
            Stretch {
                layer: numbers[if self.backward { numbers.len() - 1 - index } else { index }],
                positions: self.positions[pair[0]].start..end,
                backward: self.backward,
            }
        });
        stretches.collect()
    }
}

/// A step's forward and backward passes. What follows the last backward one is the optimiser's, whose
/// loop over the parameters is no loop over layers.
fn sections(run: &Run, pass: &Pass) -> Vec<Section> {
    let (trace, ops) = (&run.trace, &pass.ops);
    let known = run.get::<Stages>();
    let may_train = pass.batch.phase == Phase::Training
        || pass.step.is_none()
        || ops.iter().any(|&op| known.is_backward_kernel(trace[op].name));
    let thread = ops.iter().find_map(|&op| Some(trace.call_event(trace[op].launch?).thread()));
    let stages = if may_train { known.of_ops(run, thread, ops) } else { vec![Stage::Forward; ops.len()] };
    let (mut sections, mut start) = (Vec::new(), 0);
    for same in stages.chunk_by(|a, b| (*a == Stage::Backward) == (*b == Stage::Backward)) {
        if start == 0 || same.iter().any(|stage| matches!(stage, Stage::Forward | Stage::Backward)) {
            sections.push(Section::new(run, ops, start..start + same.len(), same[0] == Stage::Backward));
        }
        start += same.len();
    }
    sections
}

fn with_backward(mut layout: Layout, sections: &[Section]) -> Layout {
    for section in sections.iter().filter(|section| section.backward) {
        let Some(found) = find_backward(&section.kernels, layout.numbers.len()) else { continue };
        let stretches = section.stretches(&found, &layout.numbers);
        let span = stretches[0].positions.start..stretches[stretches.len() - 1].positions.end;
        if layout
            .stretches
            .iter()
            .all(|own| own.positions.end <= span.start || span.end <= own.positions.start)
        {
            layout.stretches.extend(stretches);
        }
    }
    Layout { confidence: layout.confidence, ..Layout::new(layout.stretches, layout.method) }
}

/// The time of a forward pass's matrix products and attention, at the positions that `counts`.
fn model_time(run: &Run, pass: &Pass, sections: &[Section], counts: impl Fn(usize) -> bool) -> Nanos {
    let forward = sections.iter().filter(|section| !section.backward);
    let kernels = forward.flat_map(|section| section.kernels.iter().zip(&section.positions));
    let of_model =
        kernels.filter(|(kernel, _)| kernel.roles.has(Roles::PRODUCT | Roles::ATTENTION | Roles::OPAQUE));
    of_model
        .map(|(_, own)| own.end - 1)
        .filter(|&at| counts(at))
        .map(|at| run.trace[pass.ops[at]].duration())
        .sum()
}

/// `recorded` with its backward pass, unless it is of a side part: a compiled model has no frames,
/// though the encoders that run beside it do.
pub fn complete(run: &Run, pass: &Pass, recorded: Layout) -> Layout {
    let sections = sections(run, pass);
    let held_by = |layout: &Layout| model_time(run, pass, &sections, |at| layout.stretch_at(at).is_some());
    let (held, all) = (held_by(&recorded), model_time(run, pass, &sections, |_| true));
    if held + held < all {
        let inferred = in_sections(&sections);
        if held + held < held_by(&inferred) {
            return inferred;
        }
        if held < all / SIDE_PART {
            return Layout { doubt: Doubt::SidePart, ..Layout::default() };
        }
    }
    let has_backward = recorded.stretches.iter().any(|stretch| stretch.backward);
    if has_backward { recorded } else { with_backward(recorded, &sections) }
}

/// The layers of the sections of one direction, if they have any: as many as most of them have.
fn in_direction(sections: &[Section], backward: bool) -> Result<Layout, Doubt> {
    let (mut found, mut doubt) = (Vec::new(), Doubt::default());
    for section in sections.iter().filter(|section| section.backward == backward) {
        match find_layers(&section.kernels) {
            Ok(layers) => found.push((section, layers)),
            Err(reason) => doubt = doubt.max(reason),
        }
    }
    let agreeing = |count: usize| found.iter().filter(move |(_, layers)| layers.count() == count);
    let (_, main) = found
        .iter()
        .max_by_key(|(_, layers)| (agreeing(layers.count()).count(), layers.count()))
        .ok_or(doubt)?;
    let numbers: Vec<u32> = (0..main.count() as u32).collect();
    let stretches = agreeing(main.count()).flat_map(|(section, layers)| section.stretches(layers, &numbers));
    Ok(Layout { confidence: main.confidence, ..Layout::new(stretches.collect(), Method::Repetition) })
}

pub fn layout(run: &Run, pass: &Pass) -> Layout {
    in_sections(&sections(run, pass))
}

fn in_sections(sections: &[Section]) -> Layout {
    match in_direction(sections, false) {
        Ok(forward) => with_backward(forward, sections),
        // A recording may begin after the forward pass.
        Err(doubt) if sections.first().is_some_and(|first| first.backward) => {
            in_direction(sections, true).unwrap_or(Layout { doubt, ..Layout::default() })
        }
        Err(doubt) => Layout { doubt, ..Layout::default() },
    }
}

/// The layers of `model`, carried to a step that runs nearly the same kernels.
pub fn copied(run: &Run, model: &Pass, pass: &Pass) -> Layout {
    let positions = positions_in(run, &model.ops, &[&pass.ops]).concat();
    let mut stretches: Vec<Stretch> = Vec::new();
    for (at, place) in places_of(model, &positions).into_iter().enumerate() {
        let Some(layer) = place.layer() else { continue };
        let backward =
            positions[at].map(|position| model.layout.stretch_at(position).is_some_and(|own| own.backward));
        match stretches.last_mut() {
            Some(last)
                if last.layer == layer
                    && last.positions.end == at
                    && backward.is_none_or(|own| own == last.backward) =>
            {
                last.positions.end = at + 1
            }
            _ => stretches.push(Stretch {
                layer,
                positions: at..at + 1,
                backward: backward.unwrap_or_default(),
            }),
        }
    }
    Layout { confidence: model.layout.confidence, ..Layout::new(stretches, model.layout.method) }
}
