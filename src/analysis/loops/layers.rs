//! Chooses the cut whose pieces are a model's layers.

use std::cmp::Reverse;
use std::ops::Range;

use super::pieces::{Piece, REACH, SAME_KIND, Turns, around, best_likeness};
use super::{Kernel, Roles, anchors, borders};
use crate::analysis::statistics::grouped;
use crate::model::Sort;

/// Two of anything are too few to call a loop.
const MIN_LAYERS: usize = 3;
/// Pieces of a random sequence of four kernels are up to two thirds alike.
const MIN_CONFIDENCE: f64 = 0.75;
/// Layers that hold this share of the matrix products lose no confidence for the rest, which leaves
/// room for a head, a vision tower or a draft model.
const FULL_COVERAGE: f64 = 0.6;
/// With no attention to go by, both bars are higher. One stage of a convolutional network repeats
/// well enough, but its blocks are not all of the model's.
const MIN_CONFIDENCE_WITHOUT_ATTENTION: f64 = 0.88;
const FULL_COVERAGE_WITHOUT_ATTENTION: f64 = 0.9;
/// Neighbouring layers share their feed-forward block, so they are at least this alike on average.
const MIN_LIKENESS_OF_KINDS: f64 = 0.65;
/// A layer with experts runs up to this many times the kernels of a dense one.
const MAX_LENGTH_RATIO: usize = 3;

/// Why there are no layers. A later reason means that the search got further.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    #[default]
    NoLoop,
    NotLayers,
    Irregular,
    SmallPart,
    /// Layers are recorded, but of a small part of the step.
    SidePart,
}

impl Doubt {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::NoLoop => "No kernels repeat three times or more.",
            Self::NotLayers => {
                "Some kernels repeat, but not as layers do, with matrix products and norms, attention or \
                 activations between them."
            }
            Self::Irregular => "Some stretches could be layers, but they are too unlike each other to count.",
            Self::SmallPart => {
                "What repeats as layers do holds too few of the matrix products to be the model."
            }
            Self::SidePart => {
                "The layers that they name hold under a tenth of the time in matrix products and attention, and \
                 the rest does not repeat as layers do."
            }
        }
    }
}

pub struct Found {
    /// For each pass through the model, where its layers start and the last one ends. All have as many.
    pub passes: Vec<Vec<usize>>,
    /// From 0 to 1.
    pub confidence: f64,
}

impl Found {
    pub fn count(&self) -> usize {
        self.passes.first().map_or(0, |borders| borders.len() - 1)
    }
}

/// A cut whose borders are not yet placed.
struct Cut {
    /// The anchors of each pass through the model.
    passes: Vec<Vec<usize>>,
    confidence: f64,
}

fn attends(piece: &Piece) -> bool {
    piece.roles.has(Roles::ATTENTION)
}

/// Whether pieces that all attend are self-attention and cross-attention in turns, of which only one is
/// followed by the feed-forward block.
fn attend_twice_a_layer(pieces: &[Piece]) -> bool {
    // Beside layers of experts, four runs of products are a dense layer even if its activation is fused.
    let has_experts = pieces.iter().any(|piece| piece.roles.has(Roles::EXPERTS));
    let feeds_forward = |piece: &Piece| {
        piece.roles.has(Roles::ACTIVATION | Roles::EXPERTS) || (has_experts && piece.product_runs >= 4)
    };
    let feeding = pieces.iter().filter(|piece| feeds_forward(piece)).count() as f64 / pieces.len() as f64;
    match feeding {
        ..0.25 => regularity(pieces, 1) < MIN_LIKENESS_OF_KINDS,
        ..0.7 => !all_hold(pieces, feeds_forward),
        _ => false,
    }
}

/// `range` without the pieces at its ends that only come from a use of the anchor outside the layers.
fn trimmed(pieces: &[Piece], range: Range<usize>) -> Range<usize> {
    let own = &pieces[range.clone()];
    let belongs = |&at: &usize| {
        let (piece, others) = (&own[at], around(own, at));
        let is_as_large =
            others.clone().any(|other| other.products == piece.products && piece.likeness(other) >= 0.5);
        ((attends(piece) || is_as_large) && piece.could_be_a_layer())
            || best_likeness(piece, others) >= SAME_KIND
    };
    match ((0..own.len()).find(belongs), (0..own.len()).rfind(belongs)) {
        (Some(first), Some(last)) => range.start + first..range.start + last + 1,
        _ => range.start..range.start,
    }
}

/// Whether all pieces have what `holds` asks, but for a few that lost its record.
fn all_hold(pieces: &[Piece], holds: impl Fn(&Piece) -> bool) -> bool {
    let lacking: Vec<usize> = (0..pieces.len()).filter(|&at| !holds(&pieces[at])).collect();
    let is_damaged =
        |&at: &usize| around(pieces, at).any(|other| holds(other) && pieces[at].is_damaged_copy_of(other));
    lacking.len() <= 1 + pieces.len() / 10 && lacking.iter().all(is_damaged)
}

/// Whether one activation kernel runs in every piece, so that each has the same feed-forward block.
fn share_an_activation(kernels: &[Kernel], pieces: &[Piece]) -> bool {
    let mut names: Vec<u32> = kernels
        .iter()
        .filter(|kernel| kernel.roles.has(Roles::ACTIVATION))
        .map(|kernel| kernel.name)
        .collect();
    names.sort_unstable();
    names.dedup();
    names.iter().any(|&name| all_hold(pieces, |piece| piece.has_name(name)))
}

/// How well earlier pieces explain the later ones: the mean likeness, by length, of each piece to the
/// likest of the `peers` before it. Every new kind of piece lowers it.
fn regularity(pieces: &[Piece], peers: usize) -> f64 {
    let (mut explained, mut length) = (0.0, 0.0);
    for (at, piece) in pieces.iter().enumerate().skip(1) {
        explained += piece.length() as f64 * best_likeness(piece, pieces[..at].iter().rev().take(peers));
        length += piece.length() as f64;
    }
    if length > 0.0 { explained / length } else { 0.0 }
}

/// Whether all but the shortest and the longest tenth are of like lengths.
fn are_even(pieces: &[Piece]) -> bool {
    let mut lengths: Vec<usize> = pieces.iter().map(Piece::length).collect();
    lengths.sort_unstable();
    let tenth = lengths.len() / 10;
    lengths[lengths.len() - 1 - tenth] <= MAX_LENGTH_RATIO * lengths[tenth]
}

/// The regularity of pieces that are whole layers.
fn as_layers(kernels: &[Kernel], pieces: &[Piece]) -> Option<f64> {
    if !all_hold(pieces, Piece::could_be_a_layer) || !are_even(pieces) {
        return None;
    }
    // A layer may attend to itself and to an encoder. More often only in a loop over heads, which is
    // the same in every layer.
    let usual = pieces[pieces.len() / 2].attentions;
    if !all_hold(pieces, |piece| piece.attentions <= 2 || piece.attentions == usual) {
        return None;
    }
    if all_hold(pieces, attends) {
        return (!attend_twice_a_layer(pieces)).then(|| regularity(pieces, REACH));
    }
    // Some or all layers mix their tokens with kernels that we do not know.
    let is_sizeable = |piece: &Piece| piece.roles.has(Roles::NORM_PART) && piece.product_runs >= 3;
    if all_hold(pieces, is_sizeable) && share_an_activation(kernels, pieces) {
        return Some(regularity(pieces, REACH));
    }
    // With no such evidence, kinds that take turns would be the halves of a layer.
    let activates = |piece: &Piece| piece.roles.has(Roles::ACTIVATION);
    let is_uniform =
        !pieces.iter().any(attends) && (!pieces.iter().any(activates) || all_hold(pieces, activates));
    is_uniform.then(|| regularity(pieces, 1))
}

/// The runs of the length that holds the most matrix products.
fn main_runs(kernels: &[Kernel], turns: &Turns) -> Vec<Range<usize>> {
    let runs = turns
        .runs(kernels)
        .into_iter()
        .map(|run| trimmed(&turns.pieces, run))
        .filter(|run| run.len() + 1 >= MIN_LAYERS);
    let by_length = grouped(runs.map(|run| (run.len(), run))).into_iter().map(|(_, runs)| runs);
    by_length.max_by_key(|runs| products_in(turns, runs)).unwrap_or_default()
}

fn products_in(turns: &Turns, runs: &[Range<usize>]) -> usize {
    runs.iter().flat_map(|run| &turns.pieces[run.clone()]).map(|piece| piece.products).sum()
}

fn count_of(kernels: &[Kernel], role: Roles) -> usize {
    kernels.iter().filter(|kernel| kernel.roles.has(role)).count()
}

fn judge(kernels: &[Kernel], anchors: &[usize]) -> Result<Cut, Doubt> {
    let turns = Turns::new(kernels, anchors);
    let runs = main_runs(kernels, &turns);
    let judged: Option<Vec<f64>> =
        runs.iter().map(|run| as_layers(kernels, &turns.pieces[run.clone()])).collect();
    let judged = judged.filter(|judged| !judged.is_empty()).ok_or(Doubt::NotLayers)?;
    // A loop with no attention that comes again and again between attention kernels is over experts.
    if runs.len() >= MIN_LAYERS
        && !turns.pieces[runs[0].clone()].iter().any(attends)
        && count_of(kernels, Roles::ATTENTION) >= runs.len()
    {
        return Err(Doubt::NotLayers);
    }
    let regularity = judged.iter().sum::<f64>() / judged.len() as f64;
    // The pieces between a run's anchors are one fewer than its layers.
    let held = products_in(&turns, &runs) as f64 * (1.0 + 1.0 / runs[0].len() as f64);
    let (full_coverage, needed) = match turns.pieces[runs[0].clone()].iter().any(attends) {
        true => (FULL_COVERAGE, MIN_CONFIDENCE),
        false => (FULL_COVERAGE_WITHOUT_ATTENTION, MIN_CONFIDENCE_WITHOUT_ATTENTION),
    };
    let confidence = regularity * (held / count_of(kernels, Roles::PRODUCT) as f64 / full_coverage).min(1.0);
    if confidence < needed {
        return Err(if regularity < needed { Doubt::Irregular } else { Doubt::SmallPart });
    }
    Ok(Cut {
        passes: runs.into_iter().map(|run| turns.anchors[run.start..=run.end].to_vec()).collect(),
        confidence,
    })
}

/// Moves a cut from its anchors to where the layers begin.
fn with_borders(kernels: &[Kernel], cut: &Cut) -> Found {
    let mut passes: Vec<Vec<usize>> = Vec::new();
    for (index, anchors) in cut.passes.iter().enumerate() {
        let from = passes.last().and_then(|pass| pass.last().copied()).unwrap_or(0);
        let to = cut.passes.get(index + 1).map_or(kernels.len(), |next| next[0]);
        let borders = borders::around_anchors(kernels, anchors, from..to);
        let pieces = Piece::between(kernels, &borders);
        let kept = trimmed(&pieces, 0..pieces.len());
        if kept.len() >= MIN_LAYERS {
            passes.push(borders[kept.start..=kept.end].to_vec());
        }
    }
    let longest = passes.iter().map(Vec::len).max();
    passes.retain(|pass| Some(pass.len()) == longest);
    Found { passes, confidence: cut.confidence }
}

/// The layers of a forward pass, or of several.
pub fn find_layers(kernels: &[Kernel]) -> Result<Found, Doubt> {
    let (mut cuts, mut doubt) = (Vec::new(), Doubt::NoLoop);
    let products = count_of(kernels, Roles::PRODUCT);
    for anchors in anchors::candidates(kernels, MIN_LAYERS) {
        // A layer has two products or more.
        match if 2 * (anchors.len() - 1) <= products {
            judge(kernels, &anchors)
        } else {
            Err(Doubt::NotLayers)
        } {
            Ok(cut) => cuts.push(cut),
            Err(reason) => doubt = doubt.max(reason),
        }
    }
    let most_layers = |cut: &Cut| cut.passes.len() * cut.passes[0].len();
    cuts.order_by_key(|cut| Reverse(most_layers(cut)));
    // Placing the borders may drop a piece at either end, so a cut with fewer anchors may still win.
    let mut best: Option<(usize, usize, Found)> = None;
    for cut in &cuts {
        let (found, anchors) = (with_borders(kernels, cut), most_layers(cut));
        let layers = found.passes.len() * found.count();
        if layers > 0
            && best.as_ref().is_none_or(|best| (layers, Reverse(anchors)) > (best.0, Reverse(best.1)))
        {
            best = Some((layers, anchors, found));
        }
        if best.as_ref().is_some_and(|best| best.0 >= anchors) {
            break;
        }
    }
    best.map(|(.., found)| found).ok_or(doubt)
}

/// The layers of a backward pass, whose forward pass had `count`. Knowing that is evidence enough.
pub fn find_backward(kernels: &[Kernel], count: usize) -> Option<Found> {
    let near = |anchors: &Vec<usize>| anchors.len().abs_diff(count) <= 2 + count / 10;
    anchors::candidates(kernels, MIN_LAYERS).into_iter().filter(near).find_map(|anchors| {
        let turns = Turns::new(kernels, &anchors);
        let run = trimmed(&turns.pieces, 0..turns.pieces.len());
        let confidence = regularity(&turns.pieces[run.clone()], REACH);
        let is_most =
            2 * products_in(&turns, std::slice::from_ref(&run)) >= count_of(kernels, Roles::PRODUCT);
        if run.len() + 1 < count || confidence < MIN_CONFIDENCE || !is_most {
            return None;
        }
        let borders = borders::around_anchors(kernels, &turns.anchors[run.start..=run.end], 0..kernels.len());
        (borders.len() == count + 1).then(|| Found { passes: vec![borders], confidence })
    })
}
