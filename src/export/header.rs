//! All of an export that is no event: its tracks, and what is known of the trace as a whole.

use serde_json::{Value, json};

use super::Export;
use super::texts::label;
use crate::import::exported::{self, *};
use crate::model::*;

/// What reading found. The other warnings come from analysis, which finds them again.
const CARRIED: [WarningCode; 7] = [
    WarningCode::Truncated,
    WarningCode::Damaged,
    WarningCode::Repaired,
    WarningCode::Partial,
    WarningCode::Untimed,
    WarningCode::BadDuration,
    WarningCode::Unfinished,
];

/// The position of each kept id among the kept.
fn positions<I: Id>(count: usize, kept: impl Iterator<Item = I>) -> IdVec<I, Option<usize>> {
    let mut positions: IdVec<I, Option<usize>> = vec![None; count].into();
    kept.for_each(|id| positions[id] = Some(0));
    positions.iter_mut().flatten().enumerate().for_each(|(index, position)| *position = index);
    positions
}

fn listed<I: Id>(positions: &IdVec<I, Option<usize>>) -> impl Iterator<Item = I> + '_ {
    positions.ids().filter(|&id| positions[id].is_some())
}

/// What each process's pids start with. The reader tells processes apart by such tags.
pub fn prefixes(trace: &Trace) -> IdVec<ProcessId, String> {
    let mut pids = trace
        .threads
        .iter()
        .map(|thread| &thread.pid)
        .chain(trace.devices.iter().map(|device| &device.number));
    let tagged = trace.processes.len() > 1 || pids.any(|pid| pid.starts_with('['));
    let prefix = |process: ProcessId| if tagged { format!("[{}] ", process.index()) } else { String::new() };
    trace.processes.ids().map(prefix).collect()
}

pub struct Header {
    /// The outer object, less its events.
    pub fields: Value,
    /// The events that name the tracks.
    pub names: Vec<Value>,
}

impl Export<'_> {
    pub(super) fn pid(&self, process: ProcessId, pid: &str) -> Value {
        label(&format!("{}{}", self.prefixes[process], self.texts.clean(pid)))
    }

    pub(super) fn header(&self) -> Header {
        let (trace, cut) = (self.trace, self.cut);
        let threads = positions(trace.threads.len(), cut.host.iter().map(|&event| trace[event].thread()));
        let awaited =
            self.syncs().flat_map(|sync| [sync.stream, sync.record.map(|record| record.1)]).flatten();
        let streams =
            positions(trace.streams.len(), cut.ops.iter().map(|&op| trace[op].stream).chain(awaited));
        let devices = positions(trace.devices.len(), listed(&streams).map(|stream| trace[stream].device));
        let clean = |text: &str| self.texts.clean(text).into_owned();
        let process = |(id, process): (ProcessId, &Process)| ExportedProcess {
            prefix: self.prefixes[id].clone(),
            name: clean(&process.name),
            rank: process.rank,
        };
        let stream = |stream: &Stream| ExportedStream {
            process: stream.process.index(),
            device: devices[stream.device].unwrap_or_default(),
            number: clean(&stream.number),
        };
        let thread = |thread: &Thread| ExportedThread {
            process: thread.process.index(),
            pid: clean(&thread.pid),
            tid: clean(&thread.tid),
            aside: thread.aside,
        };
        let own = Exported {
            version: exported::VERSION,
            format: trace.metadata.format.to_owned(),
            processes: trace.processes.entries().map(process).collect(),
            devices: listed(&devices).map(|id| (clean(&trace[id].number), trace[id].name.clone())).collect(),
            streams: listed(&streams).map(|id| stream(&trace[id])).collect(),
            threads: listed(&threads).map(|id| thread(&trace[id])).collect(),
            captures: self.captures(&threads),
            untimed: self.untimed(),
            warnings: self.warnings(),
        };
        Header { fields: self.fields(&own), names: self.names(listed(&threads), listed(&streams)) }
    }

    fn fields(&self, own: &Exported) -> Value {
        let metadata = &self.trace.metadata;
        let products = own.devices.iter().filter(|(_, name)| !name.is_empty());
        let products = products
            .filter_map(|(number, name)| Some(json!({ "id": number.parse::<i64>().ok()?, "name": name })));
        let mut fields = json!({ "schemaVersion": 1, "displayTimeUnit": "ns", "deviceProperties": products.collect::<Value>() });
        if metadata.base_time != Nanos::ZERO {
            fields["baseTimeNanoseconds"] = json!(metadata.base_time + metadata.origin - self.origin);
        }
        if metadata.rank.is_some() || metadata.world_size.is_some() {
            fields["distributedInfo"] = json!({ "rank": metadata.rank, "world_size": metadata.world_size });
        }
        if let Some(name) = metadata.host_name.as_ref().filter(|_| !self.texts.redactor.is_on()) {
            fields["host_name"] = json!(name);
        }
        fields[exported::KEY] = json!(own);
        fields
    }

    fn names(
        &self,
        threads: impl Iterator<Item = ThreadId>,
        streams: impl Iterator<Item = StreamId>,
    ) -> Vec<Value> {
        let trace = self.trace;
        let (mut events, mut named) = (Vec::new(), Set::default());
        let mut name = |what: &str, pid: &Value, tid: Value, name: &str| {
            let name = self.texts.clean(name.trim());
            if !name.is_empty() && named.insert(format!("{what} {pid} {tid}")) {
                events.push(
                    json!({ "ph": "M", "name": what, "pid": pid, "tid": tid, "args": { "name": name } }),
                );
            }
        };
        let threads: Vec<&Thread> = threads.map(|id| &trace[id]).collect();
        for thread in &threads {
            let pid = self.pid(thread.process, &thread.pid);
            name("thread_name", &pid, label(&self.texts.clean(&thread.tid)), &thread.name);
            if !thread.aside {
                name("process_name", &pid, 0.into(), &trace[thread.process].name);
            }
        }
        for stream in streams.map(|id| &trace[id]) {
            let device = &trace[stream.device];
            let pid = self.pid(stream.process, &device.number);
            name(
                "thread_name",
                &pid,
                label(&self.texts.clean(&stream.number)),
                &format!("stream {}", stream.number),
            );
            name("process_name", &pid, 0.into(), &format!("GPU {} {}", device.number, device.name));
        }
        events
    }

    fn captures(&self, threads: &IdVec<ThreadId, Option<usize>>) -> Vec<Capture> {
        let trace = self.trace;
        let nodes = positions(trace.nodes.len(), self.cut.ops.iter().filter_map(|&op| trace[op].node));
        let mut times: Map<HostId, Option<Nanos>> = Map::default();
        let capture = |node: &GraphNode| {
            let event = node.captured_in?;
            let thread = trace[event].thread();
            // Any time at which the event is the innermost leads back to it.
            let own_time =
                || trace.self_times(thread, trace[event].span()).find(|piece| piece.1 == Some(event));
            let time = (*times.entry(event).or_insert_with(|| own_time().map(|piece| piece.0.start)))?;
            Some(Capture {
                graph: node.graph,
                node: node.node,
                thread: threads[thread]?,
                time: time + self.origin,
            })
        };
        listed(&nodes).map(|node| &trace[node]).filter_map(capture).collect()
    }

    fn untimed(&self) -> Vec<(usize, u64)> {
        let trace = self.trace;
        let calls = trace.calls_with_untimed_ops.iter().filter(|&&call| self.cut.has(trace[call].event));
        let mut untimed: Vec<_> =
            calls.map(|&call| (trace.process_of_call(call).index(), trace[call].correlation)).collect();
        untimed.sort_unstable();
        untimed
    }

    /// A warning's examples quote the file, so they stay behind.
    fn warnings(&self) -> Vec<(WarningCode, usize, String)> {
        let (trace, cut) = (self.trace, self.cut);
        let carried = trace.warnings.iter().filter(|warning| CARRIED.contains(&warning.code));
        let mut warnings: Vec<_> = carried
            .map(|warning| (warning.code, warning.count, "in the file that this was saved from"))
            .collect();
        let outside = trace.host.len() + trace.ops.len() - cut.events() - cut.frames_left_out;
        warnings.push((WarningCode::Partial, outside, "only one window was saved"));
        warnings.push((WarningCode::Partial, cut.frames_left_out, "Python frames were left out"));
        let counted = warnings.into_iter().filter(|&(_, count, _)| count > 0);
        counted.map(|(code, count, example)| (code, count, example.to_owned())).collect()
    }
}
