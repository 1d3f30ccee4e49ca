//! From an event of PyTorch's backward pass to the forward operator whose gradient it computes.

use super::operators::{Enclosing, operators_around};
use super::{Derived, Run};
use crate::model::{HostEvent, HostId, HostKind, Map};

/// Autograd wraps each backward operator, and the sums of gradients after it, in one of these.
const NODE: &str = "autograd::engine::evaluate_function";

pub struct Autograd {
    /// `None` if the trace links no backward operator to a forward one.
    nodes: Option<Enclosing>,
    forward: Map<HostId, HostId>,
}

impl Derived for Autograd {
    fn derive(run: &Run) -> Self {
        let trace = &run.trace;
        let is_node =
            |event: &HostEvent| event.kind() == HostKind::Operator && trace[event.name].starts_with(NODE);
        let links = trace.flows.iter().filter(|flow| !flow.is_queued).filter_map(|flow| {
            let backward = trace.innermost_at(flow.to.0, flow.to.1);
            let node = operators_around(trace, backward).find(|&event| is_node(&trace[event]))?;
            Some((node, trace.innermost_at(flow.from.0, flow.from.1)?))
        });
        let forward: Map<HostId, HostId> = links.collect();
        Self { nodes: (!forward.is_empty()).then(|| Enclosing::new(trace, is_node)), forward }
    }
}

impl Autograd {
    fn node_around(&self, run: &Run, event: HostId) -> Option<HostId> {
        self.nodes.as_ref()?.around(&run.trace, event).next()
    }

    /// Forward operators that a checkpoint runs again are in the backward pass too.
    pub fn is_backward(&self, run: &Run, event: HostId) -> bool {
        self.node_around(run, event).is_some()
    }

    pub fn forward_of(&self, run: &Run, event: HostId) -> Option<HostId> {
        self.forward.get(&self.node_around(run, event)?).copied()
    }
}
