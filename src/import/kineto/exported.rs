//! What Longpole's own exports add to the header: the facts that trace events cannot hold. With
//! them an export reads back as the trace that it was made from, whichever profiler wrote that.

use serde::{Deserialize, Serialize};

use super::header::value;
use super::tracks::{Label, Tracks};
use crate::model::*;

/// The key in the outer object.
pub const KEY: &str = "longpoleExport";
pub const VERSION: u32 = 1;
/// The category of the events that only mark the critical path for other viewers.
pub const PATH_CATEGORY: &str = "critical_path";

const FORMATS: [&str; 2] = ["PyTorch profiler", "Nsight Systems"];

/// Numbers that stand for a process, device or thread are positions in these lists.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exported {
    pub version: u32,
    pub format: String,
    pub processes: Vec<ExportedProcess>,
    /// Each device's number and product.
    pub devices: Vec<(String, String)>,
    pub streams: Vec<ExportedStream>,
    pub threads: Vec<ExportedThread>,
    pub captures: Vec<Capture>,
    /// The process and correlation id of each call whose operation had no usable time.
    pub untimed: Vec<(usize, u64)>,
    pub warnings: Vec<(WarningCode, usize, String)>,
}

/// Read by itself, since the rest of a newer header may not parse.
#[derive(Deserialize)]
struct Version {
    version: u32,
}

#[derive(Serialize, Deserialize)]
pub struct ExportedProcess {
    /// What the `pid` of each of its events starts with.
    pub prefix: String,
    pub name: String,
    pub rank: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct ExportedStream {
    pub process: usize,
    pub device: usize,
    pub number: String,
}

#[derive(Serialize, Deserialize)]
pub struct ExportedThread {
    pub process: usize,
    pub pid: String,
    pub tid: String,
    pub aside: bool,
}

/// Where and when a graph node was captured.
#[derive(Serialize, Deserialize)]
pub struct Capture {
    pub graph: u64,
    pub node: u64,
    pub thread: usize,
    pub time: Nanos,
}

/// An [`Exported`] whose tracks are in the trace.
pub struct Declared {
    header: Exported,
    processes: Vec<ProcessId>,
    devices: Vec<DeviceId>,
    threads: Vec<ThreadId>,
}

fn label(trace: &mut Trace, text: &str) -> Label {
    Some(ArgValue::Text(trace.strings.intern(text)))
}

impl Exported {
    pub(super) fn read(header: &[u8]) -> Result<Option<Self>, String> {
        match value(header, KEY) {
            Some(Version { version }) if version > VERSION => Err(format!(
                "a newer Longpole exported it, in version {version} of the format; this one reads {VERSION}"
            )),
            Some(_) => Ok(value(header, KEY)),
            None => Ok(None),
        }
    }

    fn pid(&self, process: usize, pid: &str) -> String {
        format!("{}{pid}", self.processes.get(process).map_or("", |process| &process.prefix))
    }

    /// Makes the tracks before any event does, so that they keep their order.
    pub(super) fn declare(self, builder: &mut TraceBuilder, tracks: &mut Tracks) -> Declared {
        let trace = &mut builder.trace;
        let mut processes = Vec::new();
        for process in &self.processes {
            let pid = label(trace, &process.prefix);
            processes.push(tracks.process_of(trace, pid));
        }
        let device = |(number, _): &(String, String)| Device { number: number.clone(), name: String::new() };
        let devices: Vec<_> = self.devices.iter().map(|listed| trace.devices.push(device(listed))).collect();
        for stream in self.streams.iter().filter(|stream| stream.device < devices.len()) {
            let pid = self.pid(stream.process, &self.devices[stream.device].0);
            let labels = (label(trace, &pid), label(trace, &stream.number));
            tracks.share_device(pid, devices[stream.device]);
            tracks.stream(trace, labels.0, labels.1);
        }
        let mut threads = Vec::new();
        for thread in &self.threads {
            let (pid, tid) =
                (label(trace, &self.pid(thread.process, &thread.pid)), label(trace, &thread.tid));
            threads.push(tracks.thread(trace, pid, tid, thread.aside));
        }
        for capture in &self.captures {
            let Some(&thread) = threads.get(capture.thread) else { continue };
            if let Some(node) = builder.node(builder.trace[thread].process, capture.graph, capture.node) {
                builder.add_capture(node, thread, capture.time);
            }
        }
        Declared { header: self, processes, devices, threads }
    }
}

impl Declared {
    pub(super) fn restore(self, trace: &mut Trace) {
        let header = self.header;
        if let Some(format) = FORMATS.into_iter().find(|&format| format == header.format) {
            trace.metadata.format = format;
        }
        let untimed: Set<(ProcessId, u64)> = header
            .untimed
            .iter()
            .filter_map(|&(process, correlation)| Some((*self.processes.get(process)?, correlation)))
            .collect();
        for (id, call) in trace.calls.entries().filter(|_| !untimed.is_empty()) {
            if untimed.contains(&(trace.process_of_call(id), call.correlation)) {
                trace.calls_with_untimed_ops.insert(id);
            }
        }
        for (id, ExportedProcess { name, rank, .. }) in self.processes.into_iter().zip(header.processes) {
            trace.processes[id] = Process { name, rank };
        }
        for (id, (_, name)) in self.devices.into_iter().zip(header.devices) {
            trace.devices[id].name = name;
        }
        for (id, thread) in self.threads.into_iter().zip(header.threads) {
            trace.threads[id].pid = thread.pid;
        }
        for (code, count, example) in header.warnings {
            trace.warnings.add_many(code, count.min(u32::MAX as usize / 4), || example);
        }
    }
}
