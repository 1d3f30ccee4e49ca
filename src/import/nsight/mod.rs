//! Nsight Systems exports, from the stream of rows that [`crate::sqlite`] sends.

mod gpu;
mod host;
mod nvtx;
mod overlaps;
mod places;
mod syncs;

use self::places::Places;
use super::facts::{add_facts, cuda_version};
use super::rows::{Row, RowSink, id};
use crate::model::{
    ArgValue, Args, Format, Map, Nanos, ProcessId, Set, Span, Sym, Trace, TraceBuilder, WarningCode,
};
use crate::protocol::LoadOptions;
use crate::sqlite::tables::Table;
use crate::sqlite::wire::Cell;
use crate::units::format::counted;

/// Lists of plain integers are compared as bytes, which WebAssembly does one at a time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct KeyPart(i64);

#[derive(Default)]
pub struct NsightReader {
    builder: TraceBuilder,
    options: LoadOptions,
    strings: Map<i64, Sym>,
    missing_strings: Set<i64>,
    places: Places,
    domains: Map<(ProcessId, i64), Sym>,
    /// The fields of each domain's schemas.
    payloads: Map<(u64, u64), Vec<nvtx::PayloadField>>,
    held: Vec<overlaps::Held>,
    /// The profiler's own, each with its thread's global id.
    pauses: Vec<(u64, Span, Sym)>,
    waits: syncs::Waits,
    graphs: gpu::Graphs,
    /// Most events share their arguments with many others, so each distinct list is stored once.
    shared_args: Map<Vec<KeyPart>, (Sym, Args)>,
    args_key: Vec<KeyPart>,
    left_out: usize,
}

fn span(row: &Row<'_>) -> Span {
    let start = Nanos(row[0].int().unwrap_or(0));
    Span::new(start, row[1].int().map_or(Nanos::MAX, Nanos))
}

impl NsightReader {
    pub fn new(options: LoadOptions) -> Self {
        Self { options, ..Self::default() }
    }

    fn intern(&mut self, text: &str) -> Sym {
        self.builder.trace.strings.intern(text)
    }

    fn string(&mut self, id: Cell<'_>) -> Option<Sym> {
        let id = id.int()?;
        self.strings.get(&id).copied().or_else(|| {
            self.missing_strings.insert(id);
            Some(self.intern(&format!("(name {id} is missing)")))
        })
    }

    /// The name and arguments of an event, made only if no earlier one had the same `cells`.
    fn name_and_args(
        &mut self,
        table: Table,
        cells: &Row<'_>,
        make: impl FnOnce(&mut Self) -> (Sym, Vec<(&'static str, Option<ArgValue>)>),
    ) -> (Sym, Args) {
        const MAX_SHARED: usize = 200_000;
        self.args_key.clear();
        self.args_key.push(KeyPart(table as i64));
        self.args_key.extend(cells.iter().map(|cell| KeyPart(cell.int().unwrap_or(i64::MIN))));
        if let Some(&known) = self.shared_args.get(&self.args_key) {
            return known;
        }
        let (name, pairs) = make(self);
        let pairs: Vec<_> =
            pairs.into_iter().filter_map(|(key, value)| Some((self.intern(key), value?))).collect();
        let made = (name, self.builder.trace.args.push_pairs(&pairs));
        if self.shared_args.len() < MAX_SHARED {
            self.shared_args.insert(self.args_key.clone(), made);
        }
        made
    }

    /// Times count from the start of the capture.
    fn is_left_out(&mut self, span: Span) -> bool {
        let left_out =
            self.options.span.is_some_and(|wanted| span.end < wanted.start || span.start > wanted.end);
        self.left_out += usize::from(left_out);
        left_out
    }

    fn setting(&mut self, row: &Row<'_>) {
        let [name, value] = [row[0], row[1]].map(|cell| cell.text().unwrap_or_default().into_owned());
        let metadata = &mut self.builder.trace.metadata;
        let (label, version) = match name.as_str() {
            "Hostname" => return metadata.host_name = Some(value),
            "CudaDriverVersion" => ("CUDA driver", cuda_version(&value)),
            _ => ("NVIDIA driver", value),
        };
        metadata.versions.retain(|(known, _)| known != label);
        metadata.versions.push((label.to_owned(), version));
    }
}

impl RowSink for NsightReader {
    fn builder(&mut self) -> &mut TraceBuilder {
        &mut self.builder
    }

    fn add_string(&mut self, id: i64, text: &str) {
        let text = self.intern(text);
        self.strings.insert(id, text);
    }

    fn add_row(&mut self, table: Table, row: &Row<'_>) {
        match table {
            Table::SessionStart => self.builder.trace.metadata.base_time = Nanos(id(row[0]) as i64),
            Table::Gpus | Table::OldGpus => self.places.describe_gpu(id(row[0]), gpu::device(row)),
            Table::CudaDevices => self.places.number_gpu(id(row[2]), id(row[1]), id(row[0])),
            Table::Processes => {
                self.places.name_process(id(row[0]), row[1].text().unwrap_or_default().into_owned())
            }
            Table::ThreadNames => {
                let name = self.string(row[1]).map(|name| self.builder.trace[name].to_owned());
                self.places.name_thread(id(row[0]), name.unwrap_or_default());
            }
            Table::Domains => self.domain(row),
            Table::KernelNames => {}
            Table::Settings => self.setting(row),
            Table::PayloadFields => self.payload_field(row),
            Table::Overheads => self.overhead(row),
            Table::Nvtx => self.nvtx(row),
            Table::Calls => self.call(row),
            Table::EventRecords => self.event_record(row),
            Table::Syncs => self.sync(row),
            Table::NodeEvents | Table::OldNodeEvents => self.node_event(row),
            Table::Kernels | Table::Copies | Table::Fills | Table::Graphs => self.operation(table, row),
        }
    }

    fn finish(mut self) -> Result<Trace, String> {
        self.place_held_ranges();
        self.add_pauses();
        self.add_syncs();
        self.add_captures();
        let trace = &mut self.builder.trace;
        // Other damage would explain it.
        if !self.missing_strings.is_empty() && trace.warnings.iter().next().is_none() {
            let names = counted(self.missing_strings.len(), "name");
            trace.warnings.add(WarningCode::Damaged, || {
                format!(
                    "the table StringIds lacks {names}, without which calls and markers are not recognised"
                )
            });
        }
        trace.metadata.format = Format::Nsight;
        trace
            .warnings
            .add_many(WarningCode::Partial, self.left_out, || "only a span of time was loaded".to_owned());
        self.places.name(trace);
        let mut trace = self.builder.finish();
        add_facts(&mut trace);
        Ok(trace)
    }
}
