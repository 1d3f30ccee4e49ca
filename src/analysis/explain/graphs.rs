//! Which graph each replay ran.

use crate::analysis::links::Links;
use crate::analysis::steps::MarkedSteps;
use crate::analysis::{Derived, Run};
use crate::model::*;

define_id!(/** Graphs follow their first replay. */ GraphId);

pub struct Graph {
    /// The profiler's id. Without one, replays of the same kernels count as one graph.
    pub recorded: Option<u64>,
    /// The operations of its fullest replay.
    pub nodes: usize,
    pub replays: usize,
}

#[derive(Clone, Copy)]
pub struct Replay {
    pub call: CallId,
    pub graph: GraphId,
    pub nodes: usize,
    /// From the start of its first operation to the end of its last.
    pub gpu: Span,
}

pub struct Graphs {
    pub list: IdVec<GraphId, Graph>,
    /// By call.
    pub replays: Vec<Replay>,
}

/// Stands for the names of `ops` in any order, since parallel branches start in any order.
pub fn fingerprint(trace: &Trace, ops: &[OpId]) -> u64 {
    let scrambled = |op: &OpId| fastrand::Rng::with_seed(trace[*op].name.index() as u64).u64(..);
    ops.iter().map(scrambled).fold(0, u64::wrapping_add)
}

fn recorded_id(trace: &Trace, ops: &[OpId]) -> Option<u64> {
    ops.iter().filter_map(|&op| Some(trace[trace[op].node?].graph)).find(|&graph| graph != 0)
}

impl Derived for Graphs {
    fn derive(run: &Run) -> Self {
        let (trace, links) = (&run.trace, run.get::<Links>());
        let mut known: Map<(ProcessId, Result<u64, u64>), GraphId> = Map::default();
        let mut graphs = Self { list: IdVec::default(), replays: Vec::new() };
        for (call, _) in trace.calls.entries().filter(|(_, call)| call.kind == CallKind::GraphLaunch) {
            let ops = links.ops_of(call);
            let Some(gpu) = ops.iter().map(|&op| trace[op].span()).reduce(Span::hull) else { continue };
            let recorded = recorded_id(trace, ops);
            let key = (trace.process_of_call(call), recorded.ok_or_else(|| fingerprint(trace, ops)));
            let id = *known
                .entry(key)
                .or_insert_with(|| graphs.list.push(Graph { recorded, nodes: 0, replays: 0 }));
            let graph = &mut graphs.list[id];
            (graph.nodes, graph.replays) = (graph.nodes.max(ops.len()), graph.replays + 1);
            graphs.replays.push(Replay { call, graph: id, nodes: ops.len(), gpu });
        }
        graphs
    }
}

impl Graphs {
    /// The replays that lack nodes, each with how many it should have.
    pub fn partial_replays(&self, run: &Run) -> Vec<(Replay, usize)> {
        let (trace, links, steps) = (&run.trace, run.get::<Links>(), run.get::<MarkedSteps>());
        let per_step = match steps.list.len() {
            0 => 1,
            steps => ((self.replays.len() + steps / 2) / steps).max(1),
        };
        let batch = |replay: &Replay| {
            let start = trace.call_event(replay.call).start;
            steps.list[..steps.list.partition_point(|step| step.host.start <= start)]
                .last()
                .map(|step| step.batch)
        };
        let is_part_of = |part: &Replay, whole: &Replay| {
            let mut names = links.ops_of(whole.call).iter().map(|&op| trace[op].name);
            self.list[whole.graph].replays > 1
                && batch(part) == batch(whole)
                && links.ops_of(part.call).iter().all(|&op| names.any(|name| name == trace[op].name))
        };
        let expected = |index: usize, replay: &Replay| match &self.list[replay.graph] {
            // With no id, a replay seen only once is held against those a step before and after it.
            Graph { recorded: None, replays: 1, .. } => {
                let beside = [index.checked_sub(per_step), Some(index + per_step)];
                let mut beside = beside.into_iter().filter_map(|index| self.replays.get(index?));
                beside.find(|whole| is_part_of(replay, whole)).map_or(0, |whole| whole.nodes)
            }
            graph => graph.nodes,
        };
        let all = self.replays.iter().enumerate().map(|(index, replay)| (*replay, expected(index, replay)));
        all.filter(|(replay, expected)| replay.nodes < *expected).collect()
    }
}
