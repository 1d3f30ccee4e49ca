//! Scans a chunk on another core, before the reader has come to it.
//!
//! Where an event starts is only a guess here. The reader takes the result if its own scan of what
//! comes before ends at that very byte, and otherwise scans the chunk itself.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::events::EventSink;
use super::lexer::Lexer;
use super::scanner::{Event, Scanner};
use crate::model::{ArgStore, ArgValue, Id, Shape, Strings, Sym};

/// Braces that are tried as the start of an event. The others open objects inside one.
const MAX_GUESSES: usize = 16;

#[derive(Serialize, Deserialize)]
struct Entry {
    /// Its values are in [`Scanned::values`].
    event: Event,
    repaired: bool,
    /// How many texts there were by its end.
    texts: u32,
}

/// The whole events of one chunk. Their texts and shapes have numbers of their own.
#[derive(Serialize, Deserialize)]
pub struct Scanned {
    /// From the first event's brace to just past the last one's.
    pub(super) range: Range<usize>,
    entries: Vec<Entry>,
    values: Vec<ArgValue>,
    /// Every text, one after another, and where each ends.
    text: String,
    text_ends: Vec<u32>,
    shapes: Vec<Vec<Sym>>,
}

impl Scanned {
    /// `None` if the chunk holds no trace events.
    pub fn of(chunk: &[u8]) -> Option<Self> {
        let follows_an_object = |&at: &usize| {
            let before = chunk[..at].trim_ascii_end().strip_suffix(b",");
            before.is_some_and(|before| before.trim_ascii_end().ends_with(b"}"))
        };
        let starts = memchr::memchr_iter(b'{', chunk).filter(follows_an_object);
        starts.take(MAX_GUESSES).find_map(|start| Self::starting_at(chunk, start))
    }

    /// Stops at the first thing that is no plain event, and leaves it to the reader.
    fn starting_at(chunk: &[u8], start: usize) -> Option<Self> {
        let (mut scanner, mut strings, mut args) =
            (Scanner::default(), Strings::default(), ArgStore::default());
        let (mut entries, mut values, mut end) = (Vec::new(), Vec::new(), start);
        let mut lexer = Lexer::new(chunk, false);
        lexer.at = start;
        while lexer.after_separators() == Some(b'{') {
            let event = scanner.event(&mut lexer, &mut strings, &mut args).ok();
            let Some(event) = event.filter(|event| event.phase.is_some()) else { break };
            values.extend_from_slice(&event.values);
            let event = Event { values: Vec::new(), ..*event };
            entries.push(Entry { event, repaired: lexer.repaired, texts: strings.len() as u32 });
            end = lexer.at;
        }
        let mut text = String::new();
        let texts = (0..entries.last()?.texts as usize).map(|index| {
            text += &strings[Sym::at(index)];
            text.len() as u32
        });
        let text_ends = texts.collect();
        let shapes = args.shapes().map(<[Sym]>::to_vec).collect();
        Some(Self { range: start..end, entries, values, text, text_ends, shapes })
    }

    /// Texts and shapes are added in the order in which the reader's own scan meets them, so that no id
    /// depends on the number of cores.
    pub(super) fn add_to(&self, sink: &mut EventSink) {
        let (mut syms, mut text_start) = (Vec::with_capacity(self.text_ends.len()), 0);
        let mut shapes: Vec<Option<Shape>> = vec![None; self.shapes.len()];
        let (mut values, mut own_values) = (&self.values[..], Vec::new());
        for Entry { event, repaired, texts } in &self.entries {
            let trace = &mut sink.builder.trace;
            for &end in &self.text_ends[syms.len()..*texts as usize] {
                syms.push(trace.strings.intern(&self.text[text_start..end as usize]));
                text_start = end as usize;
            }
            let own = |value: ArgValue| match value {
                ArgValue::Int(_) => value,
                ArgValue::Text(text) => ArgValue::Text(syms[text.index()]),
                ArgValue::Json(text) => ArgValue::Json(syms[text.index()]),
            };
            own_values.clear();
            let shape = event.shape.map(|shape| {
                let keys = &self.shapes[shape.index()];
                let its_values;
                (its_values, values) = values.split_at(keys.len());
                own_values.extend(its_values.iter().copied().map(own));
                *shapes[shape.index()].get_or_insert_with(|| {
                    trace.args.shape(&keys.iter().map(|key| syms[key.index()]).collect::<Vec<_>>())
                })
            });
            let event = Event {
                phase: event.phase.map(own),
                category: event.category.map(own),
                name: event.name.map(own),
                process: event.process.map(own),
                thread: event.thread.map(own),
                flow_id: event.flow_id.map(own),
                shape,
                values: own_values,
                ..*event
            };
            sink.add(&event, *repaired);
            own_values = event.values;
        }
    }
}
