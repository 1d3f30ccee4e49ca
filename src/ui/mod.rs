//! The page: it draws what the engine answers, and knows nothing of events.

pub mod commands;
pub mod pool;
pub mod timeline;

pub fn start() {}
