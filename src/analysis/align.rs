//! Lines up two sequences.
