//! Bulk answers, as records of a fixed size in one run of bytes, which crosses to the page whole.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::{TrackId, TrackKind};
use crate::protocol::Tone;
use crate::units::Nanos;

pub trait Record: Sized {
    const BYTES: usize;
    fn write(&self, bytes: &mut Vec<u8>);
    fn read(bytes: &mut &[u8]) -> Option<Self>;
}

fn take<const COUNT: usize>(bytes: &mut &[u8]) -> Option<[u8; COUNT]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Packed<T> {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    #[serde(skip)]
    record: PhantomData<T>,
}

impl<T> Default for Packed<T> {
    fn default() -> Self {
        Self { bytes: Vec::new(), record: PhantomData }
    }
}

impl<T: Record> Packed<T> {
    pub fn count(&self) -> u32 {
        (self.bytes.len() / T::BYTES) as u32
    }

    pub fn iter(&self) -> impl Iterator<Item = T> + '_ {
        self.bytes.chunks_exact(T::BYTES).filter_map(|mut bytes| T::read(&mut bytes))
    }
}

impl<T: Record> Extend<T> for Packed<T> {
    fn extend<Records: IntoIterator<Item = T>>(&mut self, records: Records) {
        records.into_iter().for_each(|record| record.write(&mut self.bytes));
    }
}

/// An event, a run of events too short to tell apart, or a counter's level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    /// In buckets from the start of the tile, and cut to it, so that no precision is lost.
    pub start: f32,
    pub end: f32,
    /// A position in the tile's labels.
    pub label: Option<u32>,
    pub tone: Tone,
    /// How much of it the events fill, or a counter's share of its range, up to 255.
    pub level: u8,
    /// Tells apart neighbours of one tone, from 0 to 3.
    pub shade: u8,
    pub on_path: bool,
    pub faint: bool,
}

impl Record for Rect {
    const BYTES: usize = 16;

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.start.to_le_bytes());
        bytes.extend(self.end.to_le_bytes());
        bytes.extend(self.label.map_or(0, |label| label + 1).to_le_bytes());
        bytes.extend([
            self.tone as u8,
            self.level,
            self.shade,
            u8::from(self.on_path) | u8::from(self.faint) << 1,
        ]);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let (start, end) = (f32::from_le_bytes(take(bytes)?), f32::from_le_bytes(take(bytes)?));
        let label = u32::from_le_bytes(take(bytes)?).checked_sub(1);
        let [tone, level, shade, flags] = take(bytes)?;
        let tone = *Tone::ALL.get(usize::from(tone))?;
        Some(Self { start, end, label, tone, level, shade, on_path: flags & 1 != 0, faint: flags & 2 != 0 })
    }
}

/// An instant in a lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub track: TrackId,
    pub lane: u32,
    pub time: Nanos,
}

impl Record for Place {
    const BYTES: usize = 17;

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.push(self.track.kind as u8);
        bytes.extend(self.track.index.to_le_bytes());
        bytes.extend(self.lane.to_le_bytes());
        bytes.extend(self.time.0.to_le_bytes());
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let kind = *TrackKind::ALL.get(usize::from(u8::from_le_bytes(take(bytes)?)))?;
        let track = TrackId { kind, index: u32::from_le_bytes(take(bytes)?) };
        Some(Self {
            track,
            lane: u32::from_le_bytes(take(bytes)?),
            time: Nanos(i64::from_le_bytes(take(bytes)?)),
        })
    }
}

/// From the start of a launch call to the start of one of its operations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrow {
    pub from: Place,
    pub to: Place,
    pub inferred: bool,
}

impl Record for Arrow {
    const BYTES: usize = 2 * Place::BYTES + 1;

    fn write(&self, bytes: &mut Vec<u8>) {
        self.from.write(bytes);
        self.to.write(bytes);
        bytes.push(u8::from(self.inferred));
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self { from: Place::read(bytes)?, to: Place::read(bytes)?, inferred: take(bytes)? == [1] })
    }
}
