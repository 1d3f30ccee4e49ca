//! The kernels that may run once in every layer.

use std::cmp::Reverse;

use super::{Kernel, Roles};
use crate::analysis::statistics::grouped;
use crate::model::{Set, Sort};

/// Anchors tried, times the sequence's length.
const MAX_WORK: usize = 2_000_000;
const MAX_ANCHORS: usize = 64;

/// The first kernel of `role` after at least `count` of `after`. Such an anchor serves where kinds of
/// layer share no kernel that runs once in each.
pub fn first_after(kernels: &[Kernel], role: Roles, after: Roles, count: usize) -> Vec<usize> {
    let (mut positions, mut seen) = (Vec::new(), count);
    for (position, kernel) in kernels.iter().enumerate() {
        if kernel.roles.has(role) && std::mem::take(&mut seen) >= count {
            positions.push(position);
        }
        seen += usize::from(kernel.roles.has(after));
    }
    positions
}

/// Where attention begins, whatever its kind and however many kernels it takes.
pub fn attention_sites(kernels: &[Kernel]) -> Vec<usize> {
    first_after(kernels, Roles::ATTENTION, Roles::PRODUCT, 2)
}

/// The positions of each anchor that runs at least `min_count` times, the likeliest anchors first.
pub fn candidates(kernels: &[Kernel], min_count: usize) -> Vec<Vec<usize>> {
    let names = grouped(kernels.iter().enumerate().map(|(at, kernel)| (kernel.name, at)));
    let mut single: Vec<Vec<usize>> = names.into_iter().map(|(_, positions)| positions).collect();
    let likeliest = [Roles::ATTENTION, Roles::ACTIVATION, Roles::PRODUCT];
    single.order_by_key(|positions| Reverse(likeliest.map(|role| kernels[positions[0]].roles.has(role))));
    let attending = single.partition_point(|positions| kernels[positions[0]].roles.has(Roles::ATTENTION));
    let by_role = [
        attention_sites(kernels),
        first_after(kernels, Roles::ATTENTION, Roles::PRODUCT, 3),
        first_after(kernels, Roles::ACTIVATION | Roles::EXPERTS, Roles::ATTENTION, 1),
    ];
    single.splice(attending..attending, by_role);
    // A kernel that runs several times in a layer may still follow some other kernel only once.
    let pairs = grouped((1..kernels.len()).map(|at| ((kernels[at - 1].name, kernels[at].name), at)));
    let all = single.into_iter().chain(pairs.into_iter().map(|(_, positions)| positions));
    // Anchors at the same distances make the same cut.
    let mut tried: Set<Vec<usize>> = Set::default();
    all.filter(|positions| (min_count..=kernels.len() / 3).contains(&positions.len()))
        .filter(|positions| tried.insert(positions.windows(2).map(|pair| pair[1] - pair[0]).collect()))
        .take((MAX_WORK / kernels.len().max(1)).clamp(4, MAX_ANCHORS))
        .collect()
}
