//! The PyTorch profiler's JSON (Kineto, a dialect of the Trace Event Format), read as it streams.

mod ahead;
mod category;
mod decimal;
mod events;
pub mod exported;
mod graph_edges;
mod header;
mod joined;
mod layout;
mod lexer;
mod scanner;
mod tracks;

use memchr::memmem;

pub use self::ahead::Scanned;
use self::events::EventSink;
use self::lexer::{Fault, Lexer};
use self::scanner::Scanner;
use super::limits;
use super::loader::TraceReader;
use super::recognise::OPEN_INSTEAD;
use crate::model::{Trace, WarningCode};
use crate::protocol::LoadOptions;
use crate::units::format;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    /// In the outer object, before or after the list of events.
    Metadata,
    Events,
    /// Looking for the next event after one that could not be read.
    Lost,
    /// A limit was passed.
    Stopped,
}

pub struct KinetoReader {
    scanner: Scanner,
    sink: EventSink,
    header: header::Header,
    place: Place,
    /// The start of something that the last chunk cut through.
    pending: Vec<u8>,
    /// The length that `pending` must reach before it is tried again, which keeps the work linear.
    retry_at: usize,
    /// The file is a bare list of events, which may be left open.
    bare_list: bool,
    saw_list: bool,
    stop_cause: Option<String>,
    #[cfg(test)]
    pub taken_as_scanned: usize,
}

/// Enough of a chunk to finish almost any event that the last one cut.
const BRIDGE_BYTES: usize = 16 << 10;

impl KinetoReader {
    pub fn new(options: LoadOptions) -> Self {
        Self {
            scanner: Scanner::default(),
            sink: EventSink::new(options),
            header: header::Header::default(),
            place: Place::Start,
            pending: Vec::new(),
            retry_at: 0,
            bare_list: false,
            saw_list: false,
            stop_cause: None,
            #[cfg(test)]
            taken_as_scanned: 0,
        }
    }
}

impl TraceReader for KinetoReader {
    fn memory(&self) -> u64 {
        self.sink.builder.memory()
    }

    fn has_stopped(&self) -> bool {
        self.place == Place::Stopped
    }

    fn feed(&mut self, mut chunk: &[u8], progress: Option<f64>) {
        if let Some(progress) = progress {
            self.sink.builder.expect_rest(progress);
        }
        // The chunk is scanned where it lies, once a little of it has finished what was pending.
        let mut pending = std::mem::take(&mut self.pending);
        while !pending.is_empty() && !chunk.is_empty() {
            let held = pending.len();
            let taken = chunk.len().min(BRIDGE_BYTES.max(self.retry_at.saturating_sub(held)));
            pending.extend_from_slice(&chunk[..taken]);
            let used = if pending.len() >= self.retry_at { self.scan(&pending, false) } else { 0 };
            if used >= held {
                pending.clear();
                chunk = &chunk[used - held..];
            } else {
                pending.drain(..used);
                chunk = &chunk[taken..];
            }
        }
        if !chunk.is_empty() {
            let used = self.scan(chunk, false);
            pending.extend_from_slice(&chunk[used..]);
        }
        self.pending = pending;
    }

    fn feed_scanned(&mut self, chunk: &[u8], scanned: &Scanned, progress: Option<f64>) {
        // With the brace, which shows that the event before it has ended.
        let (head, rest) = chunk.split_at(scanned.range.start + 1);
        self.feed(head, progress);
        // What is pending may have been waiting for more text, to be tried again.
        if self.place == Place::Events && (2..=chunk.len()).contains(&self.pending.len()) {
            let pending = std::mem::take(&mut self.pending);
            self.pending = pending[self.scan(&pending, false)..].to_vec();
        }
        if self.place != Place::Events || self.pending != b"{" {
            return self.feed(rest, None);
        }
        self.pending.clear();
        scanned.add_to(&mut self.sink);
        #[cfg(test)]
        {
            self.taken_as_scanned += scanned.range.len();
        }
        self.feed(&chunk[scanned.range.end..], None);
    }

    fn finish(mut self: Box<Self>) -> Result<Trace, String> {
        let pending = std::mem::take(&mut self.pending);
        let rest = pending[self.scan(&pending, true)..].trim_ascii();
        let seen = self.sink.seen();
        let warnings = &mut self.sink.builder.trace.warnings;
        let cut = matches!(self.place, Place::Events | Place::Lost) && !(self.bare_list && rest.is_empty());
        if cut {
            let last = String::from_utf8_lossy(&rest[..rest.len().min(200)]);
            warnings.add(WarningCode::Truncated, || match rest {
                [] => "the list of events never closes".to_owned(),
                _ => format!("it ends in {}", last.split_whitespace().collect::<Vec<_>>().join(" ")),
            });
        }
        if let Some(cause) = &self.stop_cause {
            warnings.add(WarningCode::Damaged, || format!("reading stopped, because {cause}"));
        }
        let unreadable = warnings.get(WarningCode::Damaged).and_then(|warning| warning.examples.first());
        match (seen, self.stop_cause, unreadable) {
            (0, Some(cause), _) => Err(format!("The file cannot be read: {cause}.")),
            (0, ..) if !self.saw_list => Err(format!(
                "This is JSON, but it has no \"traceEvents\" list: it is not a trace, or it was cut short before its events. {OPEN_INSTEAD}"
            )),
            (0, _, Some(example)) => {
                Err(format!("No event in this file can be read: {example}. {OPEN_INSTEAD}"))
            }
            (0, ..) if cut => {
                Err("The trace was cut short before its first event. Record or copy it again.".to_owned())
            }
            (0, ..) if self.bare_list => {
                Err(format!("This is a JSON list, but not of trace events. {OPEN_INSTEAD}"))
            }
            _ => Ok(self.sink.finish(self.header)),
        }
    }
}

impl KinetoReader {
    fn stop(&mut self, cause: String) {
        self.place = Place::Stopped;
        self.stop_cause = Some(cause);
    }

    /// Reads what it can of `text`, and returns how many bytes are done with.
    fn scan(&mut self, text: &[u8], last: bool) -> usize {
        let mut at = 0;
        loop {
            let before = self.place;
            let rest = &text[at..];
            at += match self.place {
                Place::Start => self.start(rest),
                Place::Metadata => self.metadata(rest, last),
                Place::Events => self.events(rest, last),
                Place::Lost => self.find_next_event(rest),
                Place::Stopped => rest.len(),
            };
            if self.place == before {
                break;
            }
        }
        let left = text.len() - at;
        self.retry_at = left * 2;
        let (limit, what) = match self.place {
            Place::Metadata => (limits::METADATA_BYTES, "the text outside its \"traceEvents\" list"),
            _ => (limits::EVENT_BYTES, "one event"),
        };
        self.retry_at = self.retry_at.min(limit + 1);
        if left > limit {
            self.stop(format!("{what} is over the limit of {} MiB", limit >> 20));
            return text.len();
        }
        at
    }

    fn start(&mut self, text: &[u8]) -> usize {
        let rest = text.trim_ascii_start();
        match rest.first() {
            Some(b'[') => (self.place, self.bare_list, self.saw_list) = (Place::Events, true, true),
            Some(b'{') => self.place = Place::Metadata,
            _ => return text.len() - rest.len(),
        }
        text.len() - rest.len() + 1
    }

    /// Metadata is read apart from the events, so that no fault in it can cost them.
    fn metadata(&mut self, text: &[u8], last: bool) -> usize {
        const KEY: &[u8] = b"\"traceEvents\"";
        let list = memmem::find_iter(text, KEY).find_map(|key| {
            let value = text[key + KEY.len()..].trim_ascii_start().strip_prefix(b":")?;
            Some((key, text.len() - value.trim_ascii_start().strip_prefix(b"[")?.len()))
        });
        let Some((key, used)) = list.or(last.then_some((text.len(), text.len()))) else { return 0 };
        let warnings = &mut self.sink.builder.trace.warnings;
        self.header.read(&text[..key]);
        if !self.bare_list && !header::is_valid(&text[..key], self.saw_list, list.is_some()) {
            warnings.add(WarningCode::Repaired, || "the metadata outside the events".to_owned());
        }
        if list.is_some() {
            (self.place, self.saw_list) = (Place::Events, true);
            match exported::Exported::read(&text[..key]) {
                Ok(header) => header.into_iter().for_each(|header| self.sink.declare(header)),
                Err(cause) => self.stop(cause),
            }
        }
        used
    }

    fn events(&mut self, text: &[u8], last: bool) -> usize {
        let mut lexer = Lexer::new(text, last);
        loop {
            let (next, start) = (lexer.after_separators(), lexer.at);
            let Trace { strings, args, .. } = &mut self.sink.builder.trace;
            let fault = match next {
                None => return start,
                Some(b']') => {
                    self.place = Place::Metadata;
                    return start + 1;
                }
                Some(b'{') => match self.scanner.event(&mut lexer, strings, args) {
                    Ok(event) => {
                        self.sink.add(event, lexer.repaired);
                        continue;
                    }
                    Err(fault) => fault,
                },
                Some(_) => Fault::Malformed,
            };
            let cause = match fault {
                Fault::Incomplete => return start,
                Fault::TooDeep => format!("an event nests deeper than the limit of {}", limits::NESTING),
                Fault::Malformed => {
                    let excerpt = text[start..].split(|&byte| byte == b'}').next().unwrap_or_default();
                    let excerpt = String::from_utf8_lossy(&excerpt[..excerpt.len().min(160)]);
                    format!("unreadable text after {}: {excerpt}", format::counted(self.sink.seen(), "event"))
                }
            };
            self.sink.builder.trace.warnings.add(WarningCode::Damaged, || cause);
            self.place = Place::Lost;
            return start + 1;
        }
    }

    /// An event starts at a brace that follows a comma, or the list closes after an event's brace.
    fn find_next_event(&mut self, text: &[u8]) -> usize {
        for at in memchr::memchr2_iter(b'{', b']', text) {
            let before = text[..at].trim_ascii_end();
            if before.ends_with(if text[at] == b'{' { b"," } else { b"}" }) {
                self.place = Place::Events;
                return at;
            }
        }
        text.trim_ascii_end().len().saturating_sub(1)
    }
}
