//! Joins GPU operations and sync records to API calls, on process and correlation id.

use super::NewSync;
use crate::model::*;

/// Calls by process, then correlation id, then start.
pub struct CallIndex(Vec<(u64, ProcessId, CallId)>);

impl CallIndex {
    pub fn new(trace: &Trace) -> Self {
        let correlated = trace.calls.entries().filter(|(_, call)| call.correlation != 0);
        let mut entries: Vec<_> =
            correlated.map(|(id, call)| (call.correlation, trace.process_of_call(id), id)).collect();
        entries.sort_unstable_by_key(|&(correlation, process, call)| (process, correlation, call));
        Self(entries)
    }

    /// An id can repeat: a runtime call shares it with the driver call inside, and joined files
    /// reuse ids. Then the outermost of the latest calls to start by `time` is meant.
    fn find(&self, trace: &Trace, process: ProcessId, correlation: u64, time: Nanos) -> Option<CallId> {
        let key = (process, correlation);
        let from = &self.0[self.0.partition_point(|entry| (entry.1, entry.0) < key)..];
        let is_match = |entry: &(u64, ProcessId, CallId)| (entry.1, entry.0) == key;
        let first = from.first().filter(|entry| is_match(entry))?.2;
        if !from.get(1).is_some_and(is_match) {
            return Some(first);
        }
        let span = |entry: &(u64, ProcessId, CallId)| trace.call_event(entry.2).span();
        match &from[..from.partition_point(|entry| is_match(entry) && span(entry).start <= time)] {
            [.., outer, inner] if span(outer).encloses(span(inner)) => Some(outer.2),
            [.., latest] => Some(latest.2),
            [] => Some(first),
        }
    }

    pub fn link_ops(&self, trace: &mut Trace, correlations: &[u64]) {
        for (id, &correlation) in trace.ops.ids().zip(correlations) {
            let op = &trace[id];
            trace.ops[id].launch = self.find(trace, trace[op.stream].process, correlation, op.start);
        }
    }

    pub fn link_sync(&self, trace: &Trace, sync: &NewSync) -> Option<SyncRecord> {
        let call = self.find(trace, sync.process, sync.correlation, Nanos::MAX)?;
        let record = sync.record.and_then(|(correlation, stream)| {
            Some((self.find(trace, sync.process, correlation, trace.call_event(call).start)?, stream))
        });
        Some(SyncRecord { kind: sync.kind, call, stream: sync.stream, record })
    }
}
