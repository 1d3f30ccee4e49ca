//! From a file's bytes to a [`crate::model::Trace`] or another document.
//!
//! An [`Unpacker`] takes off compression and archives and yields [`Piece`]s. A [`Loader`] is fed
//! those, recognises each member by its content, and reads it. The two run side by side, on two
//! threads or in two workers. Any further cores turn chunks of JSON into [`Scanned`] events between the two.

mod ascend;
pub mod batches;
mod collectives;
mod copies;
mod facts;
pub mod kernel_timeline;
mod kineto;
pub mod limits;
mod loader;
mod memory;
pub mod model_config;
mod nsight;
#[cfg(all(feature = "sqlite", not(target_arch = "wasm32")))]
pub mod nsys;
#[cfg(all(feature = "sqlite", not(target_arch = "wasm32")))]
pub mod on_disk;
pub mod recognise;
#[cfg(all(feature = "cli", not(target_arch = "wasm32")))]
pub mod report;
mod rework;
mod rocprof;
mod rows;
#[cfg(all(feature = "cli", not(target_arch = "wasm32")))]
pub mod threads;
mod unpack;
mod xla;

pub use kineto::{Scanned, exported};
pub use loader::{Content, Loaded, Loader};
pub use unpack::{Damage, Piece, Route, Source, Unpacker, columns};

#[cfg(all(test, feature = "cli"))]
mod tests;
