//! Collects events in any order, then sorts, nests and links them into a [`Trace`].

mod finish;
mod link;

use super::*;

pub struct NewCall {
    pub thread: ThreadId,
    pub span: Span,
    pub name: Sym,
    pub args: Args,
    pub correlation: u64,
}

pub struct NewOp {
    pub stream: StreamId,
    pub kind: OpKind,
    pub span: Span,
    pub name: Sym,
    pub args: Args,
    /// 0 for none.
    pub correlation: u64,
    pub node: Option<NodeId>,
}

/// A [`SyncRecord`] whose calls are still correlation ids.
pub struct NewSync {
    pub kind: SyncKind,
    pub process: ProcessId,
    pub correlation: u64,
    pub stream: Option<StreamId>,
    pub record: Option<(u64, StreamId)>,
}

/// Readers fill the small tables of [`TraceBuilder::trace`] directly, and add events through the
/// methods, in the file's own times.
#[derive(Default)]
pub struct TraceBuilder {
    pub trace: Trace,
    /// Beside `trace.ops`.
    op_correlations: Vec<u64>,
    /// Beside the host events of kind `Call`, in the order added.
    call_correlations: Vec<u64>,
    syncs: Vec<NewSync>,
    node_ids: Map<(ProcessId, u64, u64), NodeId>,
    captures: Vec<(NodeId, ThreadId, Nanos)>,
}

/// The end of a host event that has none.
const NEVER: Nanos = Nanos::MAX;

impl TraceBuilder {
    /// Any host event but an API call. One that ends at `Nanos::MAX` runs to the end of the trace.
    #[inline]
    pub fn add_host(&mut self, thread: ThreadId, kind: HostKind, span: Span, name: Sym, args: Args) {
        debug_assert_ne!(kind, HostKind::Call);
        self.trace.host.push(HostEvent::new(thread, kind, span, name, args));
    }

    #[inline]
    pub fn add_call(&mut self, call: NewCall) {
        let mut event = HostEvent::new(call.thread, HostKind::Call, call.span, call.name, call.args);
        // Until events are nested, this field leads a call to its correlation id through the sort.
        event.parent = Some(HostId::at(self.call_correlations.len()));
        self.call_correlations.push(call.correlation);
        self.trace.host.push(event);
    }

    #[inline]
    pub fn add_op(&mut self, op: NewOp) {
        let NewOp { stream, kind, span: Span { start, end }, name, args, correlation, node } = op;
        let uncorrelated = correlation == 0;
        self.op_correlations.push(correlation);
        self.trace.ops.push(GpuOp {
            start,
            end,
            name,
            args,
            stream,
            launch: None,
            node,
            kind,
            inferred: false,
            uncorrelated,
        });
    }

    pub fn add_sync(&mut self, sync: NewSync) {
        self.syncs.push(sync);
    }

    /// The node with these ids, or `None` when both are 0, as they are outside graphs.
    #[inline]
    pub fn node(&mut self, process: ProcessId, graph: u64, node: u64) -> Option<NodeId> {
        (graph != 0 || node != 0).then(|| {
            let nodes = &mut self.trace.nodes;
            let entry = self.node_ids.entry((process, graph, node));
            *entry.or_insert_with(|| nodes.push(GraphNode { graph, node, captured_in: None }))
        })
    }

    /// Says where and when a node was captured.
    pub fn add_capture(&mut self, node: NodeId, thread: ThreadId, time: Nanos) {
        self.captures.push((node, thread, time));
    }

    /// Makes room for the whole file, judging by the `fraction` of it read so far.
    ///
    /// WebAssembly memory never shrinks, so doubling would leave each outgrown copy behind, while
    /// room that is reserved and never written costs nothing.
    pub fn expect_rest(&mut self, fraction: f64) {
        fn grow<T>(items: &mut Vec<T>, fraction: f64) {
            const ROOM_BYTES: usize = 1 << 20;
            let room = ROOM_BYTES / size_of::<T>();
            if items.len() > room && items.capacity() - items.len() < room {
                let expected = items.len() as f64 / fraction.clamp(1.0 / 64.0, 1.0) * 1.1;
                // If there is no such room, growing as usual may still do.
                let _ = items.try_reserve_exact(expected as usize - items.len() + 2 * room);
            }
        }
        grow(self.trace.host.as_vec_mut(), fraction);
        grow(self.trace.ops.as_vec_mut(), fraction);
        grow(self.trace.args.bytes_mut(), fraction);
        grow(&mut self.op_correlations, fraction);
    }

    /// The bytes that the events so far will take once analysed, roughly.
    pub fn memory(&self) -> u64 {
        const PER_HOST_EVENT: u64 = 50;
        const PER_CALL: u64 = 80;
        const PER_OP: u64 = 130;
        let trace = &self.trace;
        trace.host.len() as u64 * PER_HOST_EVENT
            + self.call_correlations.len() as u64 * PER_CALL
            + trace.ops.len() as u64 * PER_OP
            + (trace.args.memory() + trace.strings.memory()) as u64
    }
}
