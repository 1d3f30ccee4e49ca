use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

use super::file::{BlockReader, BrowserFile};
use crate::import::{Piece, Scanned, Source, Unpacker};

impl Source for BrowserFile {
    fn len(&self) -> u64 {
        self.bytes()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.read_into(offset, buffer)
    }
}

#[wasm_bindgen]
pub struct Unpacking(Unpacker);

#[wasm_bindgen]
impl Unpacking {
    #[wasm_bindgen(constructor)]
    pub fn new(name: &str, file: BlockReader) -> Self {
        Self(Unpacker::new(name, BrowserFile(file)))
    }

    /// The next piece, with its bytes copied to `buffer` and replaced by their count.
    pub fn next(&mut self, buffer: &Uint8Array) -> Result<JsValue, JsValue> {
        let piece: Option<Piece<usize>> = self.0.next_piece().map(|piece| {
            piece.map(|bytes| {
                buffer.subarray(0, bytes.len() as u32).copy_from(bytes);
                bytes.len()
            })
        });
        Ok(serde_wasm_bindgen::to_value(&piece)?)
    }
}

/// The trace events in a piece's bytes, for the worker that reads them.
#[wasm_bindgen]
pub fn scan(bytes: &[u8]) -> Option<Vec<u8>> {
    postcard::to_allocvec(&Scanned::of(bytes)?).ok()
}
