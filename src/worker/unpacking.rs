use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;
use web_sys::Blob;

use crate::import::{Piece, Source, Unpacker};

struct BrowserFile(Blob);

impl Source for BrowserFile {
    fn len(&self) -> u64 {
        self.0.size() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> std::io::Result<usize> {
        super::file::read_at(&self.0, offset, buffer)
    }
}

#[wasm_bindgen]
pub struct Unpacking(Unpacker);

#[wasm_bindgen]
impl Unpacking {
    #[wasm_bindgen(constructor)]
    pub fn new(name: &str, file: Blob) -> Self {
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
