//! A model of batch latency.
