//! Reads one file on several threads: one unpacks it, some may scan its chunks, and the caller's reads it.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel, sync_channel};
use std::thread::Scope;

use super::loader::Outcome;
use super::{Loader, Piece, Scanned, on_disk};
use crate::protocol::LoadOptions;

/// Waiting for each thread, which bounds the memory in flight.
const CHUNKS_QUEUED: usize = 4;

type Chunk = (Piece<Vec<u8>>, Option<Scanned>);

fn scanned<'scope>(scope: &'scope Scope<'scope, '_>, chunks: Receiver<Chunk>) -> Receiver<Chunk> {
    let (sender, scanned) = sync_channel(1);
    scope.spawn(move || {
        chunks.into_iter().try_for_each(|(piece, _)| {
            let events = if let Piece::Data { bytes, .. } = &piece { Scanned::of(bytes) } else { None };
            sender.send((piece, events)).ok()
        })
    });
    scanned
}

/// `parts` are one file, or the files of one recording. `on_read` is told the share that has been read.
pub fn load(
    parts: &[PathBuf],
    options: &LoadOptions,
    scanners: usize,
    mut on_read: impl FnMut(f64),
) -> Vec<Outcome> {
    std::thread::scope(|scope| {
        // Chunks are dealt out in turns, and taken back in the same turns.
        let lane = |_| {
            let (sender, chunks) = sync_channel(CHUNKS_QUEUED);
            (sender, if scanners > 0 { scanned(scope, chunks) } else { chunks })
        };
        let (senders, lanes): (Vec<_>, Vec<_>) = (0..scanners.max(1)).map(lane).unzip();
        let (emptied, spare) = channel::<Vec<u8>>();
        scope.spawn(move || {
            let mut turns = senders.iter().cycle();
            on_disk::unpack_parts(parts, |piece| {
                let piece = piece.map(|bytes| {
                    let mut buffer = spare.try_recv().unwrap_or_default();
                    (*bytes).clone_into(&mut buffer);
                    buffer
                });
                turns.next().is_some_and(|sender| sender.send((piece, None)).is_ok())
            })
        });
        let (mut loader, mut outcomes) = (Loader::new(options.clone()), Vec::new());
        for (piece, scanned) in lanes.iter().cycle().map_while(|lane| lane.recv().ok()) {
            outcomes.extend(loader.feed_scanned(piece.map(Vec::as_slice), scanned.as_ref()));
            if let Piece::Data { bytes, progress } = piece {
                on_read(progress);
                // The unpacker may have finished.
                let _ = emptied.send(bytes);
            }
            if loader.is_done() {
                break;
            }
        }
        outcomes
    })
}
