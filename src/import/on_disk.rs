//! Unpacks a file on disk, and reads any database in it. In the browser `static/host.js` does this.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::{Damage, Piece, Route, Source, Unpacker};
use crate::sqlite::Export;

/// Takes a piece, and says whether it wants more.
type Sink<'a> = dyn FnMut(Piece<&[u8]>) -> bool + 'a;

struct DiskFile {
    file: File,
    length: u64,
}

impl Source for DiskFile {
    fn len(&self) -> u64 {
        self.length
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        (&self.file).read(buffer)
    }
}

/// A pipe can be neither measured nor read out of order, so it goes through a temporary file.
fn open(path: &Path) -> io::Result<(DiskFile, Option<NamedTempFile>)> {
    let (mut file, mut copy) = (File::open(path)?, None);
    if !file.metadata()?.is_file() {
        let copy = copy.insert(NamedTempFile::new()?);
        io::copy(&mut file, copy)?;
        file = copy.reopen()?;
    }
    Ok((DiskFile { length: file.metadata()?.len(), file }, copy))
}

pub fn unpack(path: &Path, mut sink: impl FnMut(Piece<&[u8]>) -> bool) {
    let name = path.display().to_string();
    match open(path) {
        Ok((file, copy)) => {
            pump(Unpacker::new(&name, file), Some(copy.as_ref().map_or(path, NamedTempFile::path)), &mut sink)
        }
        Err(error) => {
            sink(Piece::Begin { name, archived: false, route: Route::Stream });
            sink(Piece::End(Some(error.into())));
        }
    }
}

/// Sends every piece to `sink`, with each database replaced by its rows. `path` is the file's, if it has one.
pub fn pump(mut unpacker: Unpacker, path: Option<&Path>, sink: &mut Sink<'_>) {
    let mut route = Route::Stream;
    let mut spool: Option<io::Result<NamedTempFile>> = None;
    while let Some(piece) = unpacker.next_piece() {
        let wants_more = match (piece, route) {
            (Piece::Begin { name, archived, route: next }, _) => {
                route = next;
                spool = (route == Route::PackedDatabase).then(NamedTempFile::new);
                sink(Piece::Begin { name, archived, route })
            }
            (piece, Route::Stream) => sink(piece),
            (Piece::Data { bytes, .. }, _) => {
                spool = spool.map(|file| file.and_then(|mut file| file.write_all(bytes).map(|()| file)));
                true
            }
            (Piece::End(damage), _) => {
                let sent = spool.take().transpose().and_then(|spool| {
                    send_rows(
                        spool.as_ref().map(NamedTempFile::path).or(path).ok_or(io::ErrorKind::Unsupported)?,
                        sink,
                    )
                });
                sink(Piece::End(damage.or(sent.err().map(Damage::from))))
            }
        };
        if !wants_more {
            return;
        }
    }
}

fn send_rows(path: &Path, sink: &mut Sink<'_>) -> io::Result<()> {
    let mut export = Export::open_file(path)?;
    while let Some((bytes, progress)) = export.next_chunk() {
        if !sink(Piece::Data { bytes, progress }) {
            break;
        }
    }
    Ok(())
}
