//! The edges inside one launch of many operations.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Edge, EdgeKind, EdgeList, Point};
use crate::model::*;

/// Joins wider than this keep only their latest branches, which bounds the edges of a node.
const WIDEST_JOIN: usize = 16;

pub struct Ends {
    /// The nodes that waited for no other.
    pub first: Vec<OpId>,
    /// The nodes for which no other waited.
    pub last: Vec<OpId>,
}

/// A node waits for the last node on each stream that had ended when it started. A wait that
/// follows from another is left out, as is one that stream order gives already.
pub fn join_nodes(
    trace: &Trace,
    nodes: &[OpId],
    previous: &IdVec<OpId, Option<OpId>>,
    edges: &mut EdgeList,
) -> Ends {
    let mut running: BinaryHeap<Reverse<(Nanos, OpId)>> = BinaryHeap::new();
    let mut ended: Vec<OpId> = Vec::new();
    let settle = |running: &mut BinaryHeap<Reverse<(Nanos, OpId)>>, ended: &mut Vec<OpId>, time: Nanos| {
        while let Some(&Reverse((_, node))) = running.peek().filter(|next| next.0.0 <= time) {
            running.pop();
            ended.retain(|&earlier| {
                trace[earlier].end > trace[node].start && trace[earlier].stream != trace[node].stream
            });
            if ended.len() == WIDEST_JOIN {
                ended.remove(0);
            }
            ended.push(node);
        }
    };
    let mut first = Vec::new();
    for &node in nodes {
        settle(&mut running, &mut ended, trace[node].start);
        let follows_a_node =
            previous[node].is_some_and(|previous| trace[previous].launch == trace[node].launch);
        if ended.is_empty() && !follows_a_node {
            first.push(node);
        }
        for &earlier in ended.iter().filter(|&&earlier| trace[earlier].stream != trace[node].stream) {
            edges.push((
                Point::start_of(node),
                Edge { from: Point::end_of(earlier), kind: EdgeKind::Order, inferred: true },
            ));
        }
        running.push(Reverse((trace[node].end, node)));
    }
    settle(&mut running, &mut ended, Nanos::MAX);
    Ends { first, last: ended }
}
