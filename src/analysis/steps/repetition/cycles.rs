//! Steps from the longest cycle that many distinct launches share. One of those, the anchor, cuts the run.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::repair::repaired;
use super::{Launches, folding, is_alike, typical};
use crate::analysis::loops::{Piece, Turns, attention_sites};
use crate::model::{Map, Set, Sort};

/// Each trial of an anchor reads every launch.
const MAX_TRIALS: usize = 24;
/// The share of cycles that must be alike, and of all launches that they must hold.
const MIN_ALIKE_SHARE: f64 = 0.6;
const MIN_LAUNCH_SHARE: f64 = 0.4;
/// A cycle shared by this many times fewer distinct launches than another is an occasional chore.
const MUCH_FEWER: usize = 6;

/// Launches of the same kernels have the same token.
type Token = u32;

/// Counts that differ by less than one in this many differ only by lost records.
const LOST_ONE_IN: usize = 20;
/// More launches in a row than this, in an order that no step has, come before the first step.
const MAX_ODD_RUN: usize = 4;
/// A round of several kinds of layer attends at most this often.
pub const MAX_ATTENTIONS_IN_ROUND: u32 = 8;
/// Passes through the layers are looked for among this many turns of a cycle at most.
const MAX_TURNS: usize = 200_000;

struct Cycle {
    /// Where the anchor occurs.
    anchors: Vec<usize>,
    /// The usual distance between anchors.
    length: usize,
    /// How many distinct tokens occur as often as the anchor.
    support: usize,
}

impl Cycle {
    fn through(anchors: Vec<usize>) -> Option<Self> {
        let length = typical(&anchors.windows(2).map(|pair| pair[0]..pair[1]).collect::<Vec<_>>())?.len();
        Some(Self { anchors, length, support: 1 })
    }

    fn around(tokens: &[Token], anchor: Token, support: usize) -> Option<Self> {
        let anchors: Vec<usize> = (0..tokens.len()).filter(|&index| tokens[index] == anchor).collect();
        let mut lengths: Vec<usize> = anchors.windows(2).map(|pair| pair[1] - pair[0]).collect();
        lengths.sort_unstable();
        let length = *lengths.get(lengths.len() / 2)?;
        let alike = lengths.iter().filter(|&&other| is_alike(other, length)).count();
        let cycle = Self { anchors, length, support };
        let is_regular = match cycle.anchors[..] {
            // One distance proves nothing, so the launches themselves must come again.
            [first, second] => {
                let after = tokens[first..second].iter().zip(&tokens[second..]).take_while(|(a, b)| a == b);
                length > 2 && is_alike((after.count() + cycle.lead(tokens)).min(length), length)
            }
            _ => alike as f64 >= MIN_ALIKE_SHARE * lengths.len() as f64,
        };
        (is_regular && ((alike + 1) * length) as f64 >= MIN_LAUNCH_SHARE * tokens.len() as f64)
            .then_some(cycle)
    }

    /// How long before its anchor a step starts: as far back from the first anchor as launches follow
    /// each other as they do later, since recordings mostly start where a step does.
    fn lead(&self, tokens: &[Token]) -> usize {
        let (first, last) = (self.anchors[0], self.anchors[self.anchors.len().min(4) - 1]);
        let known: Set<&[Token]> = tokens[first..=last].windows(2).collect();
        let mut start = first;
        for at in (0..first).rev().take(self.length - 1) {
            if start - at > MAX_ODD_RUN {
                break;
            }
            if known.contains(&tokens[at..at + 2]) {
                start = at;
            }
        }
        first - start
    }

    /// The launches of each step. A last step of which most is missing is left out.
    fn steps(&self, tokens: &[Token]) -> Vec<Range<usize>> {
        let lead = self.lead(tokens);
        let mut starts = vec![self.anchors[0] - lead];
        let opening = tokens[starts[0]];
        starts.extend(self.anchors.windows(2).map(|pair| {
            // Lost or added launches move a step's start by a few.
            let (expected, slack) = (pair[1].saturating_sub(lead).max(pair[0] + 1), lead.div_ceil(10));
            let near = (expected.saturating_sub(slack).max(pair[0] + 1)..=pair[1].min(expected + slack))
                .filter(|&at| tokens[at] == opening);
            near.min_by_key(|at| at.abs_diff(expected)).unwrap_or(expected)
        }));
        let last = starts[starts.len() - 1];
        let starts_another = tokens.get(last + self.length) == Some(&tokens[last]);
        match tokens.len() - last {
            left if left * 2 <= self.length => {}
            left if is_alike(left, self.length) && !starts_another => starts.push(tokens.len()),
            left => starts.push(last + left.min(self.length)),
        }
        starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }
}

/// For each number of occurrences, the tokens that occur so often, by first occurrence.
fn by_count(tokens: &[Token]) -> BTreeMap<usize, Vec<Token>> {
    let mut counts: Map<Token, usize> = Map::default();
    tokens.iter().for_each(|&token| *counts.entry(token).or_default() += 1);
    let mut groups: BTreeMap<usize, Vec<Token>> = BTreeMap::new();
    for token in tokens {
        if let Some(count) = counts.remove(token).filter(|&count| count > 1) {
            groups.entry(count).or_default().push(*token);
        }
    }
    groups
}

/// The groups of tokens that occur about equally often, each with its size and its commonest count's tokens.
fn levels(tokens: &[Token]) -> Vec<(usize, Vec<Token>)> {
    let mut levels: Vec<(usize, usize, Vec<Token>)> = Vec::new();
    for (count, members) in by_count(tokens).into_iter().rev() {
        match levels.last_mut() {
            Some((highest, support, commonest)) if (*highest - count) * LOST_ONE_IN < *highest => {
                *support += members.len();
                if members.len() > commonest.len() {
                    *commonest = members;
                }
            }
            _ => levels.push((count, members.len(), members)),
        }
    }
    levels.order_by_key(|&(_, support, _)| Reverse(support));
    levels.truncate(MAX_TRIALS / 2);
    levels.order_by_key(|&(count, ..)| count);
    levels.into_iter().map(|(_, support, members)| (support, members)).collect()
}

/// The regular cycles, the longest first.
fn cycles(tokens: &[Token]) -> Vec<Cycle> {
    let cycles = levels(tokens).into_iter().filter_map(|(support, members)| {
        let tried = [members[0], members[members.len() - 1]];
        tried.into_iter().find_map(|anchor| Cycle::around(tokens, anchor, support))
    });
    cycles.collect()
}

/// Of the cycles as long as `like`, the one with most turns. A recording that stops in mid-step has one
/// more of the launches that come early in a step, and one that lost records has fewer of some.
fn fullest<'a>(cycles: &'a [Cycle], like: &'a Cycle) -> &'a Cycle {
    // An anchor that was lost doubles a distance, which with few steps may be the median one.
    let is_same = |cycle: &&Cycle| {
        is_alike(cycle.length, like.length)
            || (cycle.anchors.len() == like.anchors.len() + 1 && cycle.support > like.support)
    };
    cycles.iter().filter(is_same).max_by_key(|cycle| cycle.anchors.len()).unwrap_or(like)
}

fn attentions_in_turn(launches: &Launches, cycle: &Cycle) -> u32 {
    let turns: Vec<Range<usize>> = cycle.anchors.windows(2).map(|pair| pair[0]..pair[1]).collect();
    typical(&turns).map_or(0, |turn| launches.attentions_in(&turn))
}

/// Whether the turns between `anchors` are layers, or rounds of several kinds of layer.
fn turns_are_layers(launches: &Launches, anchors: &[usize]) -> bool {
    let turns: Vec<Range<usize>> = anchors.windows(2).map(|pair| pair[0]..pair[1]).collect();
    typical(&turns).is_some_and(|turn| {
        launches.attentions_in(&turn) <= MAX_ATTENTIONS_IN_ROUND
            && Piece::of(&launches.kernels[turn]).could_be_a_layer()
    })
}

/// The cycle of passes through the layers that lie between `anchors`, if a head divides them evenly.
fn passes(launches: &Launches, anchors: &[usize]) -> Option<Cycle> {
    if anchors.len() > MAX_TURNS || !turns_are_layers(launches, anchors) {
        return None;
    }
    let turns = Turns::new(&launches.kernels, anchors);
    let layers: Vec<Range<usize>> =
        turns.runs(&launches.kernels).into_iter().map(|run| run.start..run.end + 1).collect();
    let mut lengths: Vec<usize> = layers.iter().map(Range::len).collect();
    lengths.sort_unstable();
    let usual = lengths[(lengths.len() - 1) / 2];
    let is_even = |length: usize| {
        [1, 2].iter().any(|passes| length.abs_diff(passes * usual) <= 1 || is_alike(length, passes * usual))
    };
    let even = lengths.iter().filter(|&&length| is_even(length)).count();
    if layers.len() < 2 || usual < 3 || (even as f64) < MIN_ALIKE_SHARE * layers.len() as f64 {
        return None;
    }
    // Two passes run together where the head's record was lost.
    let firsts = layers
        .iter()
        .flat_map(|run| run.clone().step_by(usual).take(((run.len() + usual / 2) / usual).max(1)));
    Cycle::through(firsts.map(|turn| turns.anchors[turn]).collect())
}

pub fn steps(launches: &Launches) -> Vec<Range<usize>> {
    let tokens: Vec<Token> = launches.kernels.iter().map(|kernel| kernel.name).collect();
    let cycles = cycles(&tokens);
    let most = cycles.iter().map(|cycle| cycle.support).max().unwrap_or(0);
    let is_chore = |cycle: &Cycle| cycle.support * MUCH_FEWER < most || (cycle.support == 1 && most > 2);
    let longest = cycles.iter().find(|cycle| !is_chore(cycle)).map(|longest| fullest(&cycles, longest));
    // Attention between the turns, but not in a typical one: they are a loop inside a layer, as over experts.
    let is_inside_a_layer = |cycle: &Cycle| {
        attentions_in_turn(launches, cycle) == 0
            && launches.attentions_in(&(cycle.anchors[0]..cycle.anchors[cycle.anchors.len() - 1])) >= 3
    };
    let longest = longest.filter(|cycle| !is_inside_a_layer(cycle));
    if let Some(cycle) = longest.filter(|cycle| !turns_are_layers(launches, &cycle.anchors)) {
        return repaired(&launches.kernels, cycle.steps(&tokens));
    }
    let sites = attention_sites(&launches.kernels);
    let passes = passes(launches, &sites).or_else(|| passes(launches, &longest?.anchors)).or_else(|| {
        turns_are_layers(launches, &sites)
            .then(|| Cycle::through(folding::first_anchors(&launches.kernels, &sites)?))?
    });
    // What comes round once in many layers is no chore, but the model's beginning.
    let outer = match longest {
        Some(layer) if passes.is_some() || attentions_in_turn(launches, layer) == 1 => {
            cycles.iter().rfind(|outer| outer.length >= 3 * layer.length)
        }
        Some(_) => None,
        None => cycles.iter().find(|outer| attentions_in_turn(launches, outer) >= 3),
    };
    // Either may miss a step, and neither invents one.
    let coarser = [outer.map(|outer| fullest(&cycles, outer)), passes.as_ref()].into_iter().flatten();
    let found = coarser.map(|cycle| repaired(&launches.kernels, cycle.steps(&tokens))).max_by_key(Vec::len);
    found.or_else(|| Some(repaired(&launches.kernels, longest?.steps(&tokens)))).unwrap_or_default()
}
