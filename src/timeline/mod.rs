//! Tracks, lanes and the zoom index. Knows no DOM.

mod area;
mod arrows;
mod describe;
mod details;
mod lanes;
mod lit;
mod moves;
mod outline;
mod scene;
mod search;
mod streams;
#[cfg(test)]
mod tests;
mod tile;

pub use details::{fact, linked_fact};
pub use scene::{Scene, Timeline};
