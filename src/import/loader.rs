use super::kineto::{KinetoReader, Scanned};
use super::nsight::NsightReader;
use super::recognise::{Format, HEAD_BYTES, TraceFormat, recognise};
use super::rows::RowReader;
use super::{Damage, Piece, limits, rocprof, xla};
use crate::model::{Trace, WarningCode};
use crate::protocol::{DocKind, LoadOptions, Refusal};
use crate::sqlite::wire;
use crate::units::format;

pub enum Content {
    Trace(Box<Trace>),
    /// A small document that is no trace, as its bytes.
    Side(DocKind, Vec<u8>),
}

pub struct Loaded {
    pub name: String,
    pub content: Content,
}

/// A reader of one trace format, fed as the file streams.
pub(super) trait TraceReader {
    /// `progress` is the share of the file read, where known.
    fn feed(&mut self, chunk: &[u8], progress: Option<f64>);
    /// As [`Self::feed`], for a chunk in which trace events were found ahead of time.
    fn feed_scanned(&mut self, chunk: &[u8], _: &Scanned, progress: Option<f64>) {
        self.feed(chunk, progress);
    }
    /// The bytes that the trace will take, so far.
    fn memory(&self) -> u64;
    /// Whether it has given up on the rest of the file.
    fn has_stopped(&self) -> bool;
    fn finish(self: Box<Self>) -> Result<Trace, String>;
}

fn reader_of(format: TraceFormat, options: LoadOptions) -> Box<dyn TraceReader> {
    let keeps_all = options.span.is_none();
    match format {
        TraceFormat::TraceEvents => Box::new(KinetoReader::new(options)),
        TraceFormat::NsightRows => {
            Box::new(RowReader::new(NsightReader::new(options), wire::NSIGHT_MAGIC, keeps_all))
        }
        TraceFormat::RocpdRows => {
            Box::new(RowReader::new(rocprof::RocpdReader::new(options), wire::ROCPD_MAGIC, keeps_all))
        }
        TraceFormat::RocprofCsv => Box::new(rocprof::CsvReader::new(options)),
        TraceFormat::RocprofJson => Box::new(rocprof::JsonReader::new(options)),
        TraceFormat::Xplane => Box::new(xla::XplaneReader::new(options)),
    }
}

/// What the warning `partial` says of these options.
pub(super) fn left_out(options: &LoadOptions) -> &'static str {
    if options.span.is_some() { "only a span of time was loaded" } else { "Python frames were left out" }
}

enum Reader {
    /// The first bytes, until there are enough to recognise.
    Head(Vec<u8>),
    Trace(Box<dyn TraceReader>),
    Side(DocKind, Vec<u8>),
    /// The member has had its outcome, and the rest of it is passed over.
    Settled,
}

/// Turns the pieces of one file into documents.
pub struct Loader {
    options: LoadOptions,
    name: String,
    archived: bool,
    reader: Reader,
}

pub type Outcome = Result<Loaded, Refusal>;

impl Loader {
    pub fn new(options: LoadOptions) -> Self {
        Self { options, name: String::new(), archived: false, reader: Reader::Settled }
    }

    /// Each member has one outcome: at its end, or as soon as it is refused.
    pub fn feed(&mut self, piece: Piece<&[u8]>) -> Option<Outcome> {
        self.feed_scanned(piece, None)
    }

    /// As [`Self::feed`], with what another core has made of the piece's bytes.
    pub fn feed_scanned(&mut self, piece: Piece<&[u8]>, scanned: Option<&Scanned>) -> Option<Outcome> {
        let result = match piece {
            Piece::Begin { name, archived, .. } => {
                (self.name, self.archived, self.reader) = (name, archived, Reader::Head(Vec::new()));
                return None;
            }
            _ if matches!(self.reader, Reader::Settled) => return None,
            Piece::Data { bytes, progress } => match self.data(bytes, scanned, progress) {
                Ok(false) => return None,
                Ok(true) => self.end(None),
                Err(refusal) => Err(refusal),
            },
            Piece::End(damage) => self.end(damage),
        };
        self.reader = Reader::Settled;
        Some(result.map(|content| Loaded { name: self.name.clone(), content }))
    }

    /// Whether the rest of the file can be left unread.
    pub fn is_done(&self) -> bool {
        matches!(self.reader, Reader::Settled) && !self.archived
    }

    fn refuse(&self, message: String) -> Refusal {
        Refusal { name: self.name.clone(), message, too_large: false }
    }

    /// Returns whether the reader has had all that it can take.
    fn data(&mut self, bytes: &[u8], scanned: Option<&Scanned>, progress: f64) -> Result<bool, Refusal> {
        match &mut self.reader {
            Reader::Head(head) => {
                head.extend_from_slice(bytes);
                if head.len() >= HEAD_BYTES {
                    return self.start(progress);
                }
            }
            Reader::Trace(reader) => {
                // In an archive the progress is of all members, and says nothing of this one's size.
                let progress = (!self.archived).then_some(progress);
                match scanned {
                    Some(scanned) => reader.feed_scanned(bytes, scanned, progress),
                    None => reader.feed(bytes, progress),
                }
                let (memory, stopped) = (reader.memory(), reader.has_stopped());
                self.check_budget(memory, progress)?;
                return Ok(stopped);
            }
            Reader::Side(_, held) if held.len() + bytes.len() > limits::SIDE_FILE_BYTES => {
                let limit = format::bytes(limits::SIDE_FILE_BYTES as f64);
                return Err(self.refuse(format!(
                    "This is not a trace, and it is over the limit of {limit} for other files."
                )));
            }
            Reader::Side(_, held) => held.extend_from_slice(bytes),
            Reader::Settled => {}
        }
        Ok(false)
    }

    fn check_budget(&self, memory: u64, progress: Option<f64>) -> Result<(), Refusal> {
        // With only part of the trace kept, what was read so far says little of the rest.
        let foresee = self.options.span.is_none() && !self.options.skip_python;
        let expected = match progress {
            Some(progress) if foresee && progress > 0.1 => memory as f64 / progress,
            _ => memory as f64,
        };
        match self.options.memory_budget {
            Some(budget) if expected > budget as f64 => {
                let (needed, budget) = (format::bytes(expected), format::bytes(budget as f64));
                let message = format!(
                    "This trace needs about {needed} of memory or more, and {budget} is the most that it can have. \
                     Open it without Python frames, or only a span of its time."
                );
                Err(Refusal { too_large: true, ..self.refuse(message) })
            }
            _ => Ok(()),
        }
    }

    fn start(&mut self, progress: f64) -> Result<bool, Refusal> {
        let Reader::Head(head) = &mut self.reader else { return Ok(false) };
        let head = std::mem::take(head);
        self.reader = match recognise(&self.name, &head[..head.len().min(HEAD_BYTES)]) {
            Format::Trace(format) => Reader::Trace(reader_of(format, self.options.clone())),
            Format::Side(kind) => Reader::Side(kind, Vec::new()),
            Format::Foreign(message) => return Err(self.refuse(message)),
        };
        self.data(&head, None, progress)
    }

    fn end(&mut self, damage: Option<Damage>) -> Result<Content, Refusal> {
        let unreadable = |damage: &Damage| format!("The file cannot be read: {}.", damage.cause);
        if let (Reader::Head(head), Some(damage)) = (&self.reader, &damage)
            && head.is_empty()
        {
            return Err(self.refuse(unreadable(damage)));
        }
        self.start(1.0)?;
        match (std::mem::replace(&mut self.reader, Reader::Settled), damage) {
            (Reader::Trace(reader), None) => reader.finish().map(|trace| Content::Trace(Box::new(trace))),
            (Reader::Trace(reader), Some(damage)) => {
                reader.finish().map_err(|_| unreadable(&damage)).map(|mut trace| {
                    let code = if damage.cut_short { WarningCode::Truncated } else { WarningCode::Damaged };
                    trace.warnings.explain(code, damage.cause);
                    Content::Trace(Box::new(trace))
                })
            }
            (Reader::Side(kind, bytes), None) => Ok(Content::Side(kind, bytes)),
            (_, damage) => Err(damage.as_ref().map(unreadable).unwrap_or_default()),
        }
        .map_err(|message| self.refuse(message))
    }
}
