//! Layers that the trace names: numbered ranges, and the frames of PyTorch modules.

use super::{Layout, Method, Stretch};
use crate::analysis::Run;
use crate::analysis::autograd::Autograd;
use crate::analysis::classes::{Class, Classes};
use crate::analysis::layer_frames::{Frames, Label};
use crate::analysis::operators::source_of;
use crate::analysis::statistics::grouped;
use crate::model::{HostId, Map, OpId, Trace};

/// Layers, and the labels that gave them.
struct Labelled {
    layout: Layout,
    level: usize,
    labels: Vec<Option<Label>>,
}

fn labelled(
    trace: &Trace,
    frames: &Frames,
    events: &[Option<HostId>],
    weight: &dyn Fn(usize) -> i64,
) -> Option<Labelled> {
    frames.levels().find_map(|level| {
        let labels = events.iter().map(|&event| frames.label_at(trace, event?, level));
        let labels = of_heaviest_model(labels.collect(), weight);
        let is_ranges = matches!(labels.iter().flatten().next()?, Label::Number(..));
        let layout = layout(&labels, if is_ranges { Method::Ranges } else { Method::Modules })?;
        Some(Labelled { layout, level, labels })
    })
}

/// The layers around `events`, which are where each operation of a graph was captured.
pub fn of_capture(trace: &Trace, frames: &Frames, events: &[Option<HostId>]) -> Option<Layout> {
    labelled(trace, frames, events, &|_| 1).map(|found| found.layout)
}

/// The layers of a step's operations: forward, and backward where autograd says whose gradient each is.
pub fn of_step(run: &Run, ops: &[OpId]) -> Option<Layout> {
    let (trace, frames) = (&run.trace, run.get::<Frames>());
    if frames.levels().is_empty() {
        return None;
    }
    let (autograd, classes) = (run.get::<Autograd>(), run.get::<Classes>());
    let sources = ops.iter().map(|&op| source_of(trace, op));
    let forward: Vec<_> =
        sources.clone().map(|event| event.filter(|&event| !autograd.is_backward(run, event))).collect();
    let Labelled { layout, level, labels } =
        labelled(trace, &frames, &forward, &|at| trace[ops[at]].duration().0)?;
    let numbers = labels.iter().enumerate().filter_map(|(at, label)| label.zip(layout.place(at).layer()));
    let numbers: Map<Label, u32> = numbers.collect();
    let backward = sources.map(|event| {
        let event = event.filter(|&event| autograd.is_backward(run, event))?;
        let own = frames.label_at(trace, event, level);
        numbers
            .get(&own.or_else(|| frames.label_at(trace, autograd.forward_of(run, event)?, level))?)
            .copied()
    });
    let mut stretches = layout.stretches.clone();
    // A bucket of gradients is reduced after whichever layer fills it, and is no part of that layer.
    let interrupts = |at: usize| forward[at].is_some() || classes.of(ops[at]) == Class::Communication;
    let backward = backward.enumerate().map(|(at, layer)| layer.filter(|_| layout.stretch_at(at).is_none()));
    stretches.extend(backward_stretches(backward, interrupts));
    Some(Layout::new(stretches, layout.method))
}

/// What runs between two labelled operations goes with the first, up to the first that `interrupts`.
fn backward_stretches(
    layers: impl Iterator<Item = Option<u32>>,
    interrupts: impl Fn(usize) -> bool,
) -> Vec<Stretch> {
    let mut stretches: Vec<Stretch> = Vec::new();
    for (at, layer) in layers.enumerate().filter_map(|(at, layer)| Some((at, layer?))) {
        if let Some(last) = stretches.last_mut() {
            last.positions.end = (last.positions.end..at).find(|&between| interrupts(between)).unwrap_or(at);
            if last.layer == layer && last.positions.end == at {
                last.positions.end += 1;
                continue;
            }
        }
        stretches.push(Stretch { layer, positions: at..at + 1, backward: true });
    }
    stretches
}

/// `labels` without those of the step's lesser models.
fn of_heaviest_model(mut labels: Vec<Option<Label>>, weight: &dyn Fn(usize) -> i64) -> Vec<Option<Label>> {
    let models = grouped(labels.iter().enumerate().filter_map(|(at, label)| Some(((*label)?.model(), at))));
    let heaviest = models.iter().max_by_key(|(_, own)| own.iter().map(|&at| weight(at)).sum::<i64>());
    let heaviest = heaviest.map(|(model, _)| *model);
    labels.iter_mut().for_each(|label| *label = label.filter(|&label| Some(label.model()) == heaviest));
    labels
}

/// Each labelled run of positions, and how many of its positions bear the label.
fn labelled_stretches(labels: &[Option<Label>]) -> Vec<(Stretch, usize)> {
    let (mut numbers, mut stretches): (Map<Label, u32>, Vec<(Stretch, usize)>) = Default::default();
    for (position, label) in labels.iter().enumerate().filter_map(|(at, label)| Some((at, (*label)?))) {
        let next = if let Label::Number(number, _) = label { number } else { numbers.len() as u32 };
        let layer = *numbers.entry(label).or_insert(next);
        match stretches.last_mut() {
            Some((last, labelled))
                if last.layer == layer && position - last.positions.end <= *labelled + 16 =>
            {
                last.positions.end = position + 1;
                *labelled += 1;
            }
            _ => stretches.push((Stretch { layer, positions: position..position + 1, backward: false }, 1)),
        }
    }
    stretches
}

/// The layers that `labels` give a step's operations, unless they cover too little to be the model's:
/// hooks around a layer do, and so do the eager parts of a model that otherwise replays graphs.
pub fn layout(labels: &[Option<Label>], method: Method) -> Option<Layout> {
    let stretches = labelled_stretches(labels);
    let rising = || stretches.chunk_by(|(before, _), (after, _)| before.layer < after.layer);
    let count = rising().map(<[_]>::len).max().filter(|&count| count >= 2)?;
    let mut kept: Vec<Stretch> = Vec::new();
    for pass in rising().filter(|pass| pass.len() == count) {
        let labelled: usize = pass.iter().map(|(_, labelled)| labelled).sum();
        if labelled * 5 >= (pass[count - 1].0.positions.end - pass[0].0.positions.start) * 3 {
            // What runs between two layers goes with the first.
            let ends = pass[1..]
                .iter()
                .map(|(next, _)| next.positions.start)
                .chain([pass[count - 1].0.positions.end]);
            let whole = pass.iter().zip(ends);
            kept.extend(
                whole.map(|((own, _), end)| Stretch { positions: own.positions.start..end, ..own.clone() }),
            );
        }
    }
    let covered: usize = kept.iter().map(|stretch| stretch.positions.len()).sum();
    (covered > 0 && covered * 8 >= labels.len()).then(|| Layout::new(kept, method))
}
