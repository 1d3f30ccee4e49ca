//! Where a run's time went: by kernel, by device, by launch and by host code, and what to do about it.

pub mod graphs;
