//! The pieces between a loop's anchors: what each holds, how alike they are, and where the loop breaks off.

use std::ops::Range;

use super::anchors::first_after;
use super::{Kernel, Roles, attention_sites};

/// Kinds of layer come round within this many layers, so pieces are compared no further apart.
pub const REACH: usize = 8;
/// Pieces at least this alike are of one kind.
pub const SAME_KIND: f64 = 0.75;
/// A head is at least a norm and a product, and the next pass begins with an embedding.
const MIN_HEAD: usize = 3;
/// A piece this many times as long as most is other work between two loops.
const FAR_LONGER: usize = 3;
/// A layer with two streams of tokens and norms on its queries and keys has eight. A model has more.
const MAX_NORMS: usize = 12;

#[derive(Clone)]
pub struct Piece {
    /// Sorted, as are the pairs of neighbours. The last kernel's neighbour is the first.
    names: Vec<u32>,
    pairs: Vec<(u32, u32)>,
    pub roles: Roles,
    pub products: usize,
    /// Products with other work between them.
    pub product_runs: usize,
    /// How often attention begins.
    pub attentions: usize,
    /// Norms with products between them.
    norms: usize,
    /// Kernels of attention, activations and experts, of which a head has none.
    inner: usize,
    /// Distinct kernels that are no products.
    others: usize,
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_unstable();
    items
}

/// How many elements two sorted lists share.
fn shared<T: Ord>(a: &[T], b: &[T]) -> usize {
    let (mut in_a, mut in_b, mut count) = (0, 0, 0);
    while in_a < a.len() && in_b < b.len() {
        let order = a[in_a].cmp(&b[in_b]);
        count += usize::from(order.is_eq());
        in_a += usize::from(order.is_le());
        in_b += usize::from(order.is_ge());
    }
    count
}

/// The share of two pieces' pairs that both have, when `common` are in each.
fn likeness(common: usize, lengths: [usize; 2]) -> f64 {
    2.0 * common as f64 / (lengths[0] + lengths[1]).max(1) as f64
}

impl Piece {
    pub fn of(kernels: &[Kernel]) -> Self {
        let is_product = |kernel: &Kernel| kernel.roles.has(Roles::PRODUCT);
        let neighbours = || kernels.iter().zip(kernels.iter().cycle().skip(1));
        let mut others =
            sorted(kernels.iter().filter(|kernel| !is_product(kernel)).map(|kernel| kernel.name));
        others.dedup();
        let inner = Roles::ATTENTION | Roles::ACTIVATION | Roles::EXPERTS;
        Self {
            names: sorted(kernels.iter().map(|kernel| kernel.name)),
            pairs: sorted(neighbours().map(|(kernel, next)| (kernel.name, next.name))),
            roles: kernels.iter().fold(Roles::default(), |roles, kernel| roles | kernel.roles),
            products: kernels.iter().filter(|kernel| is_product(kernel)).count(),
            product_runs: neighbours()
                .filter(|(kernel, next)| is_product(kernel) && !is_product(next))
                .count(),
            attentions: attention_sites(kernels).len(),
            norms: first_after(kernels, Roles::NORM_PART, Roles::PRODUCT, 1).len(),
            inner: kernels.iter().filter(|kernel| kernel.roles.has(inner)).count(),
            others: others.len(),
        }
    }

    pub fn between(kernels: &[Kernel], cuts: &[usize]) -> Vec<Self> {
        cuts.windows(2).map(|pair| Self::of(&kernels[pair[0]..pair[1]])).collect()
    }

    pub fn length(&self) -> usize {
        self.names.len()
    }

    pub fn has_name(&self, name: u32) -> bool {
        self.names.binary_search(&name).is_ok()
    }

    /// From 0 to 1: the share of their pairs of neighbouring kernels that both have.
    pub fn likeness(&self, other: &Self) -> f64 {
        likeness(shared(&self.pairs, &other.pairs), [self.length(), other.length()])
    }

    /// Whether a half of it could be of one kind with `other`. At best the half holds nothing but the
    /// pairs that the two share, and the one that cutting makes.
    fn half_could_match(&self, other: &Self) -> bool {
        let pairs = shared(&self.pairs, &other.pairs) + 1;
        likeness(pairs, [pairs, other.length()]) >= SAME_KIND
    }

    /// Whether it could be a layer, going by itself alone. A benchmark's loop or a solver's has a
    /// product or two, but not a layer's other parts. Where names tell nothing, its size must do.
    pub fn could_be_a_layer(&self) -> bool {
        let parts = [Roles::ATTENTION, Roles::NORM_PART, Roles::ACTIVATION | Roles::GATE | Roles::EXPERTS];
        let known_parts = parts.iter().filter(|&&part| self.roles.has(part)).count();
        self.product_runs >= 2
            && self.norms <= MAX_NORMS
            && (known_parts >= 2 || (self.product_runs >= 4 && self.others >= 3))
    }

    /// Whether it is `whole` but for a few lost records.
    pub fn is_damaged_copy_of(&self, whole: &Self) -> bool {
        let lost = whole.length().saturating_sub(self.length());
        shared(&self.names, &whole.names) == self.length()
            && lost <= 2 + whole.length() / 20
            && 2 * lost < self.length()
    }

    /// Whether it is the layer `usual` with a model's head added.
    fn adds_a_head_to(&self, usual: &Self) -> bool {
        let common = shared(&self.names, &usual.names);
        let (added, added_products) = (self.length() - common, self.products.saturating_sub(usual.products));
        usual.length() - common <= usual.length() / 20
            && added >= MIN_HEAD
            && (1..added).contains(&added_products)
            && self.inner <= usual.inner
    }
}

/// Whether `kernels` are parts of two turns and much else that none of `others` runs, with matrix products
/// but no attention or experts. That is a head, even where the kinds of layer on its two sides differ.
fn has_foreign_head<'a>(kernels: &[Kernel], others: impl Iterator<Item = &'a Piece> + Clone) -> bool {
    let lengths = others.clone().map(Piece::length);
    let Some((shortest, longest)) = lengths.clone().min().zip(lengths.max()) else { return false };
    // A layer of a rare kind has its own kernels in place of attention, and a head has them beside it.
    let lacks_attention =
        others.clone().all(|other| other.attentions > 0) && attention_sites(kernels).is_empty();
    if kernels.len() < longest + MIN_HEAD || lacks_attention {
        return false;
    }
    let foreign = kernels.iter().filter(|kernel| !others.clone().any(|other| other.has_name(kernel.name)));
    let count = |roles: Roles| foreign.clone().filter(|kernel| kernel.roles.has(roles)).count();
    count(Roles::PRODUCT) >= 2
        && count(Roles::ATTENTION | Roles::EXPERTS) == 0
        && (kernels.len() / 3..=kernels.len() - shortest / 2).contains(&foreign.clone().count())
}

/// The other pieces within reach of the one at `at`, the nearest first.
pub fn around(pieces: &[Piece], at: usize) -> impl Iterator<Item = &Piece> + Clone {
    let places = (1..=REACH).flat_map(move |distance| [at.checked_sub(distance), Some(at + distance)]);
    places.filter_map(|place| pieces.get(place?))
}

/// How like `piece` the likest of `others` is.
pub fn best_likeness<'a>(piece: &Piece, others: impl Iterator<Item = &'a Piece>) -> f64 {
    let mut best = 0.0;
    for other in others {
        best = piece.likeness(other).max(best);
        if best == 1.0 {
            break;
        }
    }
    best
}

/// A sequence cut at one anchor.
pub struct Turns {
    pub anchors: Vec<usize>,
    /// From each anchor to the next.
    pub pieces: Vec<Piece>,
}

impl Turns {
    /// An anchor whose record was lost is put back.
    pub fn new(kernels: &[Kernel], anchors: &[usize]) -> Self {
        let turns = Self { anchors: anchors.to_vec(), pieces: Piece::between(kernels, anchors) };
        let lost: Vec<usize> =
            (0..turns.pieces.len()).filter_map(|at| turns.lost_anchor(kernels, at)).collect();
        // More than chance loses: this anchor does not run in every layer.
        if lost.is_empty() || lost.len() > 1 + anchors.len() / 10 {
            return turns;
        }
        let anchors = sorted(anchors.iter().copied().chain(lost));
        Self { pieces: Piece::between(kernels, &anchors), anchors }
    }

    /// Where the piece at `at` parts into two that are like its neighbours.
    fn lost_anchor(&self, kernels: &[Kernel], at: usize) -> Option<usize> {
        let (own, span) = (&self.pieces[at], self.anchors[at]..self.anchors[at + 1]);
        let others = around(&self.pieces, at);
        let shortest = others.clone().map(Piece::length).min()?;
        let is_usual = others.clone().filter(|other| other.length() == own.length()).count() > 1;
        if is_usual || own.length() + 3 < 2 * shortest {
            return None;
        }
        // Irregular kernels would otherwise have every cut compared with every neighbour.
        let candidates: Vec<&Piece> = others.clone().filter(|other| own.half_could_match(other)).collect();
        if candidates.is_empty() {
            return None;
        }
        let mut lengths =
            sorted(others.clone().map(Piece::length).filter(|length| length + shortest <= own.length() + 3));
        lengths.dedup();
        let cuts = lengths.into_iter().map(|length| span.start + length).filter(|cut| cut + 1 < span.end);
        let scored = cuts.map(|cut| {
            // The second half lacks its first kernel, which is the anchor.
            let second = [&kernels[span.start..=span.start], &kernels[cut..span.end]].concat();
            let [a, b] = [&kernels[span.start..cut], &second]
                .map(|half| best_likeness(&Piece::of(half), candidates.iter().copied()));
            (a.min(b), cut)
        });
        scored
            .filter(|&(likeness, _)| likeness >= SAME_KIND)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, cut)| cut)
    }

    /// Whether the loop ends, and begins again, inside each piece.
    fn breaks(&self, kernels: &[Kernel]) -> Vec<bool> {
        let lengths = sorted(self.pieces.iter().map(Piece::length));
        let longest = lengths.get(lengths.len() * 7 / 10).map_or(0, |usual| FAR_LONGER * usual);
        // Routers sample too, but in most layers.
        let is_rare = |role: &Roles| {
            3 * self.pieces.iter().filter(|piece| piece.roles.has(*role)).count() <= self.pieces.len()
        };
        let outer = [Roles::OUTER, Roles::SAMPLING, Roles::OPTIMISER].into_iter().filter(is_rare);
        let outer = outer.fold(Roles::default(), |all, role| all | role);
        let breaks = self.pieces.iter().enumerate().map(|(at, piece)| {
            let others = around(&self.pieces, at);
            let with_length = |length: usize| others.clone().filter(|other| other.length() == length).count();
            // A piece that lost records is no measure, so the one compared with must be of a usual kind.
            let is_usual = |other: &Piece| 4 * with_length(other.length()) > others.clone().count();
            let has_head = others.clone().any(|other| {
                other.length() < piece.length() && is_usual(other) && piece.adds_a_head_to(other)
            });
            let own = &kernels[self.anchors[at]..self.anchors[at + 1]];
            piece.length() > longest || piece.roles.has(outer) || has_head || has_foreign_head(own, others)
        });
        breaks.collect()
    }

    /// The unbroken runs of the loop, as ranges of `pieces`. Each has one more anchor than pieces.
    pub fn runs(&self, kernels: &[Kernel]) -> Vec<Range<usize>> {
        let breaks: Vec<usize> = self
            .breaks(kernels)
            .iter()
            .enumerate()
            .filter(|(_, is_break)| **is_break)
            .map(|(at, _)| at)
            .collect();
        let starts = [0].into_iter().chain(breaks.iter().map(|at| at + 1));
        starts.zip(breaks.iter().copied().chain([self.pieces.len()])).map(|(start, end)| start..end).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_piece_that_is_like_a_half_is_ruled_out() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut kernels = |lengths: Range<usize>| -> Vec<Kernel> {
            let length = random.usize(lengths);
            (0..length).map(|_| Kernel { name: random.u32(..4), roles: Roles::default() }).collect()
        };
        let (mut alike, mut ruled_out) = (0, 0);
        for _ in 0..2000 {
            let (whole, other) = (kernels(3..12), Piece::of(&kernels(1..7)));
            let could_match = Piece::of(&whole).half_could_match(&other);
            let halves = (1..whole.len())
                .flat_map(|cut| [whole[..cut].to_vec(), [&whole[..1], &whole[cut..]].concat()]);
            let matches = halves.filter(|half| Piece::of(half).likeness(&other) >= SAME_KIND).count();
            assert!(could_match || matches == 0);
            alike += matches;
            ruled_out += usize::from(!could_match);
        }
        assert!(alike > 0 && ruled_out > 0);
    }
}
