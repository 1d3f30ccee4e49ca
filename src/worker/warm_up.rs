//! Reads a sample again and again while the page waits for its first file.
//!
//! Browsers optimise only code that has run for a while, and never in the middle of a loop. Workers
//! share their compiled code, so this spares a real trace the slow version of every pass.

use wasm_bindgen::prelude::*;

use crate::analysis::scenario::Target;
use crate::engine::Engine;
use crate::import::{Loader, Unpacker};
use crate::protocol::timeline::{Question, TileRequest, TimelineReply, TimelineRequest};
use crate::protocol::{DocId, LoadOptions, Params, Reply, Request};
use crate::units::Nanos;

const DOC: DocId = DocId(0);
const PIXELS: i64 = 1_000;
const LANES: u32 = 40;

#[wasm_bindgen]
pub struct WarmUp(Vec<u8>);

fn view(engine: &mut Engine, view: &str, params: Params) {
    engine.ask(DOC, Request::View { view: view.to_owned(), params });
}

fn timeline(engine: &mut Engine, question: Question) -> Reply {
    let request = TimelineRequest { look: Default::default(), question };
    engine.ask(DOC, Request::Timeline { params: Params::default(), request })
}

fn draw(engine: &mut Engine, thorough: bool) {
    let Reply::Timeline(TimelineReply::Outline(outline)) = timeline(engine, Question::Outline { thorough })
    else {
        return;
    };
    let tile = TileRequest {
        span: outline.extent,
        bucket: (outline.extent.length() / PIXELS).max(Nanos(1)),
        lanes: outline.tracks.iter().map(|track| (track.id, 0..LANES)).collect(),
        colouring: Default::default(),
        search: String::new(),
    };
    timeline(engine, Question::Tile(tile));
}

#[wasm_bindgen]
impl WarmUp {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        let sample = crate::simulator::sample("decode").and_then(|files| files.into_iter().next());
        Self(crate::export::gzip(&sample.unwrap_or_default().1))
    }

    /// Does what a drop does, and if `further`, what the slowest views do.
    pub fn round(&self, further: bool) {
        let (mut unpacker, mut loader) =
            (Unpacker::new("", self.0.clone()), Loader::new(LoadOptions::default()));
        let mut engine = Engine::default();
        while let Some(piece) = unpacker.next_piece() {
            if let Some(Ok(loaded)) = loader.feed(piece) {
                engine.open(DOC, loaded);
            }
        }
        engine.ask(DOC, Request::Tabs);
        view(&mut engine, "review", Params::default());
        draw(&mut engine, further);
        if further {
            ["path", "highlights", "host", "what-if"]
                .into_iter()
                .for_each(|name| view(&mut engine, name, Params::default()));
            let mut slid = Params::default();
            slid.add(Target::Kernels.option(), "norm=0.5");
            view(&mut engine, "what-if", slid);
        }
    }
}
