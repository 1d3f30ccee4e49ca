//! Writes an execution as the PyTorch profiler would.

use serde_json::{Value, json};

use super::machine::{Called, Execution, Ran, RecordedAt, Waited};
use super::program::{Scope, WorkKind};
use super::timing::Spent;
use crate::units::{Nanos, Span};

const HOST_PID: u32 = 4100;
const FIRST_CORRELATION: usize = 100;
/// What the clocks read when the program starts. Profilers write 0 for a lost time.
const CLOCK_START: Nanos = Nanos::seconds(1000);

/// What the profiler was asked to record.
#[derive(Clone, Copy, Debug)]
pub struct Recording {
    pub sync_records: bool,
    /// `graph id` and `graph node id`.
    pub node_ids: bool,
    /// The group, size and sequence number of each collective.
    pub collective_args: bool,
}

impl Default for Recording {
    fn default() -> Self {
        Self { sync_records: false, node_ids: true, collective_args: true }
    }
}

struct Writer<'a> {
    execution: &'a Execution,
    recording: Recording,
    text: String,
    collectives: usize,
}

fn microseconds(time: Nanos) -> String {
    format!("{}.{:03}", time.0.div_euclid(1000), time.0.rem_euclid(1000))
}

impl Writer<'_> {
    fn clock(&self, time: Nanos) -> Nanos {
        let rank = &self.execution.rank;
        CLOCK_START + time + rank.clock_offset + Nanos::round(time.as_f64() * rank.drift_ppm * 1e-6)
    }

    fn event(&mut self, category: &str, name: &str, (pid, tid): (u32, u32), span: Span, args: &str) {
        let (start, name) = (self.clock(span.start), Value::from(name));
        let (ts, dur) = (microseconds(start), microseconds(self.clock(span.end) - start));
        self.text += &format!(
            ",\n{{\"ph\":\"X\",\"cat\":\"{category}\",\"name\":{name},\"pid\":{pid},\"tid\":{tid},\
             \"ts\":{ts},\"dur\":{dur},\"args\":{{{args}}}}}"
        );
    }

    fn call(&mut self, index: usize, call: &Called) {
        let correlation = format!("\"correlation\":{}", FIRST_CORRELATION + index);
        self.event("cuda_runtime", call.name, (HOST_PID, HOST_PID + call.thread), call.span, &correlation);
        let Some(waited) = call.waited.filter(|_| self.recording.sync_records) else { return };
        let on_event = |recorded: Option<RecordedAt>| {
            let (stream, call) = recorded
                .map_or((-1, -1), |(stream, call)| (i64::from(stream), (FIRST_CORRELATION + call) as i64));
            format!(",\"wait_on_stream\":{stream},\"wait_on_cuda_event_record_corr_id\":{call}")
        };
        let (kind, stream, event) = match waited {
            Waited::Device => ("Context Sync", None, String::new()),
            Waited::Stream(stream) => ("Stream Sync", Some(stream), String::new()),
            Waited::Event(recorded) => ("Event Sync", None, on_event(recorded)),
            Waited::StreamForEvent(stream, recorded) => {
                ("Stream Wait Event", Some(stream), on_event(recorded))
            }
        };
        let number = stream.map_or(-1, i64::from);
        let args =
            format!("\"cuda_sync_kind\":\"{kind}\",\"device\":0,\"stream\":{number},{correlation}{event}");
        self.event("cuda_sync", kind, (0, stream.unwrap_or(1)), call.span, &args);
    }

    fn collective_args(&mut self, elements: u64) -> String {
        self.collectives += 1;
        let size = self.execution.world_size;
        // As PyTorch does, a long list is cut short.
        let ranks = match size {
            ..=30 => format!("{:?}", Vec::from_iter(0..size)),
            _ => format!("{:?}", Vec::from_iter(0..29)).replace(']', &format!(", ..., {}]", size - 1)),
        };
        format!(
            ",\"Collective name\":\"allreduce\",\"In msg nelems\":{elements},\"Out msg nelems\":{elements},\
             \"Group size\":{size},\"dtype\":\"BFloat16\",\"Process Group Name\":\"0\",\
             \"Process Group Description\":\"default_pg\",\"Process Group Ranks\":\"{ranks}\",\"Seq\":{}",
            self.collectives
        )
    }

    fn op(&mut self, op: &Ran) {
        let mut args =
            format!("\"device\":0,\"stream\":{},\"correlation\":{}", op.stream, FIRST_CORRELATION + op.call);
        if let Some((graph, position)) = op.node.filter(|_| self.recording.node_ids) {
            let graph = graph as u64 + 1;
            args += &format!(",\"graph id\":{graph},\"graph node id\":{}", graph << 32 | position as u64);
        }
        let (category, own) = match op.work.kind {
            WorkKind::AllReduce { elements } if self.recording.collective_args => {
                ("kernel", self.collective_args(elements))
            }
            WorkKind::Kernel | WorkKind::AllReduce { .. } => ("kernel", String::new()),
            WorkKind::Copy { bytes } => ("gpu_memcpy", format!(",\"bytes\":{bytes}")),
            WorkKind::Fill { bytes } => ("gpu_memset", format!(",\"bytes\":{bytes}")),
        };
        self.event(category, &op.work.name, (0, op.stream), Span::new(op.start, op.end.time), &(args + &own));
    }
}

impl Execution {
    /// The true critical path by cause, which a file carries for whoever wants to check a tool.
    fn truth(&self) -> Value {
        let mut causes = std::collections::BTreeMap::new();
        for (span, spent) in self.path() {
            *causes.entry(self.cause_of(spent)).or_insert(0) += span.length().0;
        }
        json!({ "window_ns": self.window().length(), "causes": causes })
    }

    pub fn cause_of(&self, spent: Spent) -> &'static str {
        match spent {
            Spent::Host => "host",
            Spent::Launch => "launch",
            Spent::Gap => "gap",
            Spent::Running(op) => match self.ops[op].work.kind {
                WorkKind::Kernel => "compute",
                WorkKind::AllReduce { .. } => "communication",
                WorkKind::Copy { .. } | WorkKind::Fill { .. } => "memory",
            },
        }
    }

    pub fn kineto(&self, recording: Recording) -> Vec<u8> {
        let mut header = json!({
            "schemaVersion": 1,
            "deviceProperties": [{ "id": 0, "name": "Simulated GPU" }],
            "simulated": self.truth(),
        });
        if self.world_size > 1 {
            header["distributedInfo"] =
                json!({ "backend": "nccl", "rank": self.number, "world_size": self.world_size });
        }
        let mut text = header.to_string();
        text.pop();
        let process =
            json!({ "ph": "M", "name": "process_name", "pid": HOST_PID, "args": { "name": "simulated" } });
        text += &format!(",\"traceEvents\":[\n{process}");

        let mut writer = Writer { execution: self, recording, text, collectives: 0 };
        for scoped in &self.scopes {
            let category = match scoped.scope {
                Scope::Range => "user_annotation",
                Scope::Python => "python_function",
                Scope::Operator => "cpu_op",
            };
            writer.event(category, &scoped.name, (HOST_PID, HOST_PID + scoped.thread), scoped.span, "");
        }
        self.calls.iter().enumerate().for_each(|(index, call)| writer.call(index, call));
        self.ops.iter().for_each(|op| writer.op(op));
        (writer.text + "\n]}\n").into_bytes()
    }
}
