//! What the page and the engine say to each other. Plain data, with no behaviour but formatting.

mod chart;
pub mod cores;
mod page;
mod params;
pub mod query;
pub mod recordings;
mod tab;
mod table;
pub mod timeline;
mod tone;

use serde::{Deserialize, Serialize};

pub use chart::{Axis, Chart, Heat, LaneBox, Mark, Part, Plot, Series, Stack};
pub use page::{Block, Card, Control, Download, Figure, Input, Page, TimelineBlock, TimelineSource};
pub use params::{Link, Params, key};
pub use tab::{Placement, Tab, TabOption, Tie};
pub use table::{Branch, Cell, Column, Row, RowQuery, Table, TextFormat, Unfold, Unit};
pub use tone::Tone;

/// One open document, among all workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DocId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DocKind {
    Trace,
    /// What `longpole digest` keeps of a rank's trace.
    Digest,
    /// Rows of measurements: a CSV, or a benchmark's JSON array.
    Table,
    /// A saved latency model.
    Model,
    /// TensorRT-LLM's layer-wise timeline JSON.
    LayerTimeline,
    /// A Hugging Face `config.json`.
    ModelConfig,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TraceRole {
    /// Work ran on a GPU.
    Run,
    /// Mostly graph construction: launches that were captured, not run.
    Capture,
    /// No GPU work, as in a serving engine's front end.
    HostOnly,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DocInfo {
    pub id: DocId,
    /// The file's name, or the member's path in its archive.
    pub name: String,
    pub kind: DocKind,
    /// Set for traces.
    pub role: Option<TraceRole>,
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    /// Host processes with GPU work in this one file.
    pub processes: u32,
    /// When it was recorded, in seconds on its own machine's clock. Set for traces.
    pub wall_seconds: Option<(f64, f64)>,
    pub events: u64,
    /// The GPU operations among the events.
    pub ops: u64,
    pub warnings: u32,
}

impl DocInfo {
    /// Whether it is opened only to say more about another file's run.
    pub fn explains_a_run(&self) -> bool {
        self.role == Some(TraceRole::Capture) || self.kind == DocKind::ModelConfig
    }
}

/// How much of a trace to keep, for one that would not fit whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoadOptions {
    pub skip_python: bool,
    /// Counted from the first event in the file.
    pub span: Option<crate::units::Span>,
    /// Stop with [`Refusal::too_large`] once the trace is expected to need more bytes than this.
    pub memory_budget: Option<u64>,
}

/// Why a file, or one member of an archive, did not open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub name: String,
    /// Says what the file is, and what to do instead.
    pub message: String,
    /// A smaller part of it, chosen with [`LoadOptions`], may still open.
    pub too_large: bool,
}

/// Something that a view needs from a document that another worker holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Need {
    pub doc: DocId,
    pub extract: String,
    pub params: Params,
}

/// A question for the worker that holds the document named beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Every view, with its place among the tabs, and the one to show first.
    Tabs,
    View {
        view: String,
        params: Params,
    },
    /// A stretch of the `table`th table of a view, counted as [`Page::tables`] does.
    Rows {
        view: String,
        params: Params,
        table: usize,
        query: RowQuery,
    },
    /// All matching rows of such a table as text, safe for a spreadsheet.
    TableText {
        view: String,
        params: Params,
        table: usize,
        query: RowQuery,
        format: TextFormat,
    },
    /// One of the files that a view offers in [`Block::Downloads`].
    Download {
        view: String,
        params: Params,
        file: String,
    },
    Timeline {
        params: Params,
        request: timeline::TimelineRequest,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    Tabs {
        tabs: Vec<Tab>,
        first: String,
    },
    Page(Page),
    Rows {
        rows: Vec<Row>,
        matching: usize,
    },
    Text(String),
    File(ExportedFile),
    Timeline(timeline::TimelineReply),
    /// Fetch these from their workers, supply them to this one, and ask again.
    Needs(Vec<Need>),
    /// A sentence for the user.
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExportedFile {
    pub name: String,
    pub mime: String,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// What the page's pool of workers asks of one that holds documents.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToWorker {
    Ask(DocId, Request),
    Extract(Need),
    Supply(Need, Result<serde_bytes::ByteBuf, String>),
    /// Every open document in order. Those that the worker holds and that are not listed close.
    Roster(Vec<DocInfo>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromWorker {
    Reply(Reply),
    Extracted(Result<serde_bytes::ByteBuf, String>),
    Done,
}

/// What came of reading one file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FileOutcome {
    pub opened: Vec<DocInfo>,
    pub refused: Vec<Refusal>,
}
