//! Time and quantities, and how they are written for people.

pub mod format;
mod time;

pub use time::{Nanos, Span};
