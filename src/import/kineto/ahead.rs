//! Scans a chunk on another core, before the reader has come to it.
//!
//! Where an event starts is only a guess here. The reader takes the result if its own scan of what
//! comes before ends at that very byte, and otherwise scans the chunk itself.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::events::EventSink;
use super::lexer::Lexer;
use super::scanner::{Event, Scanner};
use crate::model::{ArgStore, ArgValue, Id, Nanos, Shape, Strings, Sym};

/// Braces that are tried as the start of an event. The others open objects inside one.
const MAX_GUESSES: usize = 16;

/// A tag and a number. Plain bytes pass between workers at a fraction of the cost of serialising events.
type Cell = [u8; 9];

const NONE: u8 = 0;
const INT: u8 = 1;
const TEXT: u8 = 2;
const JSON: u8 = 3;

#[inline(always)]
fn cell(value: Option<ArgValue>) -> Cell {
    let (tag, number) = match value {
        None => (NONE, 0),
        Some(ArgValue::Int(number)) => (INT, number),
        Some(ArgValue::Text(text)) => (TEXT, text.index() as i64),
        Some(ArgValue::Json(text)) => (JSON, text.index() as i64),
    };
    let mut cell = [tag; 9];
    cell[1..].copy_from_slice(&number.to_le_bytes());
    cell
}

#[inline(always)]
fn number_in(&[tag, bytes @ ..]: &Cell) -> Option<i64> {
    (tag != NONE).then(|| i64::from_le_bytes(bytes))
}

/// `syms` has the trace's id for each text of the chunk.
#[inline(always)]
fn value_in(cell: &Cell, syms: &[Sym]) -> Option<ArgValue> {
    let number = number_in(cell)?;
    Some(match cell[0] {
        INT => ArgValue::Int(number),
        TEXT => ArgValue::Text(syms[number as usize]),
        _ => ArgValue::Json(syms[number as usize]),
    })
}

/// `texts` is how many texts the chunk has had by the event's end.
#[inline]
fn write(event: &Event, repaired: bool, texts: usize, cells: &mut Vec<Cell>) {
    let numbers = [
        Some(texts as i64),
        repaired.then_some(1),
        event.time.map(|time| time.0),
        event.duration.map(|duration| duration.0),
        event.shape.map(|shape| shape.index() as i64),
    ];
    let labels = [event.phase, event.category, event.name, event.process, event.thread, event.flow_id];
    cells.extend(numbers.iter().map(|number| cell(number.map(ArgValue::Int))));
    cells.extend(labels.iter().map(|&label| cell(label)));
    cells.extend(event.values.iter().map(|&value| cell(Some(value))));
}

/// The whole events of one chunk. Their texts and shapes have numbers of their own.
#[derive(Serialize, Deserialize)]
pub struct Scanned {
    /// From the first event's brace to just past the last one's.
    pub(super) range: Range<usize>,
    #[serde(with = "serde_bytes")]
    cells: Vec<u8>,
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
        let (mut cells, mut texts, mut end) = (Vec::with_capacity(chunk.len() / 16), None, start);
        let mut lexer = Lexer::new(chunk, false);
        lexer.at = start;
        while lexer.after_separators() == Some(b'{') {
            let event = scanner.event(&mut lexer, &mut strings, &mut args).ok();
            let Some(event) = event.filter(|event| event.phase.is_some()) else { break };
            write(event, lexer.repaired, strings.len(), &mut cells);
            (texts, end) = (Some(strings.len()), lexer.at);
        }
        let mut text = String::new();
        let texts = (0..texts?).map(|index| {
            text += &strings[Sym::at(index)];
            text.len() as u32
        });
        let text_ends = texts.collect();
        let shapes = args.shapes().map(<[Sym]>::to_vec).collect();
        Some(Self { range: start..end, cells: cells.into_flattened(), text, text_ends, shapes })
    }

    /// Texts and shapes are added in the order in which the reader's own scan meets them, so that no id
    /// depends on the number of cores.
    pub(super) fn add_to(&self, sink: &mut EventSink) {
        let (mut syms, mut text_start) = (Vec::with_capacity(self.text_ends.len()), 0);
        let mut shapes: Vec<Option<Shape>> = vec![None; self.shapes.len()];
        let (mut cells, mut values) = (self.cells.as_chunks().0, Vec::new());
        while let [
            texts,
            repaired,
            time,
            duration,
            shape,
            phase,
            category,
            name,
            process,
            thread,
            flow_id,
            rest @ ..,
        ] = cells
        {
            let trace = &mut sink.builder.trace;
            for &end in &self.text_ends[syms.len()..number_in(texts).unwrap_or(0) as usize] {
                syms.push(trace.strings.intern(&self.text[text_start..end as usize]));
                text_start = end as usize;
            }
            let shape = number_in(shape).map(|shape| shape as usize);
            let keys = shape.map_or(&[][..], |shape| &self.shapes[shape]);
            values.clear();
            values.extend(rest[..keys.len()].iter().filter_map(|cell| value_in(cell, &syms)));
            cells = &rest[keys.len()..];
            let own_shape =
                || trace.args.shape(&keys.iter().map(|key| syms[key.index()]).collect::<Vec<_>>());
            let event = Event {
                phase: value_in(phase, &syms),
                category: value_in(category, &syms),
                name: value_in(name, &syms),
                process: value_in(process, &syms),
                thread: value_in(thread, &syms),
                flow_id: value_in(flow_id, &syms),
                time: number_in(time).map(Nanos),
                duration: number_in(duration).map(Nanos),
                shape: shape.map(|shape| *shapes[shape].get_or_insert_with(own_shape)),
                values,
            };
            sink.add(&event, number_in(repaired).is_some());
            values = event.values;
        }
    }
}
