use js_sys::Uint8Array;
use serde_bytes::ByteBuf;
use serde_wasm_bindgen::{from_value, to_value};
use wasm_bindgen::prelude::*;

use crate::engine::{Engine, Failure};
use crate::import::{Loader, Piece, Scanned};
use crate::protocol::{DocId, FileOutcome, FromWorker, ToWorker};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = noteProgress)]
    fn note_progress_in_script(what: &str, fraction: f64);
}

pub fn note_progress(what: &str, fraction: f64) {
    note_progress_in_script(what, fraction);
}

/// The documents that one worker holds.
#[wasm_bindgen]
#[derive(Default)]
pub struct Documents {
    engine: Engine,
    loader: Option<Loader>,
    outcome: FileOutcome,
    next_id: u32,
    buffer: Vec<u8>,
}

#[wasm_bindgen]
impl Documents {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts on a file, whose documents are numbered from `first_id`.
    pub fn begin(&mut self, options: JsValue, first_id: u32) -> Result<(), JsValue> {
        (self.loader, self.next_id) = (Some(Loader::new(from_value(options)?)), first_id);
        Ok(())
    }

    /// Takes what [`super::unpacking::Unpacking::next`] gave, and perhaps what [`super::unpacking::scan`]
    /// made of it. Returns whether more is wanted.
    pub fn feed(
        &mut self,
        piece: JsValue,
        buffer: &Uint8Array,
        scanned: Option<Vec<u8>>,
    ) -> Result<bool, JsValue> {
        let Some(loader) = &mut self.loader else { return Ok(false) };
        let piece: Piece<usize> = from_value(piece)?;
        if let Piece::Data { bytes: count, .. } = piece {
            self.buffer.resize(count.max(self.buffer.len()), 0);
            buffer.subarray(0, count as u32).copy_to(&mut self.buffer[..count]);
        }
        let scanned: Option<Scanned> = scanned.and_then(|bytes| postcard::from_bytes(&bytes).ok());
        match loader.feed_scanned(piece.map(|&count| &self.buffer[..count]), scanned.as_ref()) {
            Some(Ok(loaded)) => {
                self.outcome.opened.push(self.engine.open(DocId(self.next_id), loaded));
                self.next_id += 1;
            }
            Some(Err(refusal)) => self.outcome.refused.push(refusal),
            None => {}
        }
        Ok(!loader.is_done())
    }

    pub fn finish(&mut self) -> Result<JsValue, JsValue> {
        self.loader = None;
        Ok(to_value(&std::mem::take(&mut self.outcome))?)
    }

    pub fn answer(&mut self, message: JsValue) -> Result<JsValue, JsValue> {
        let answer = match from_value(message)? {
            ToWorker::Ask(doc, request) => FromWorker::Reply(self.engine.ask(doc, request)),
            ToWorker::Extract(need) => FromWorker::Extracted(
                self.engine.extract(&need).map(ByteBuf::from).map_err(Failure::into_message),
            ),
            ToWorker::Supply(need, made) => {
                self.engine.supply(need, made.map(ByteBuf::into_vec));
                FromWorker::Done
            }
            ToWorker::Roster(roster) => {
                self.engine.set_roster(roster);
                FromWorker::Done
            }
        };
        Ok(to_value(&answer)?)
    }
}

/// The files of a simulated sample, as pairs of name and bytes.
#[wasm_bindgen]
pub fn sample(name: &str) -> Result<JsValue, JsValue> {
    let files = crate::simulator::sample(name).unwrap_or_default();
    Ok(to_value(&files.into_iter().map(|(name, bytes)| (name, ByteBuf::from(bytes))).collect::<Vec<_>>())?)
}
