//! The traces behind "try a sample".

use super::models::{Server, training};
use super::{Rank, Recording};
use crate::units::Nanos;

pub const SAMPLES: [&str; 4] = ["decode", "eager", "compare", "ranks"];

const SERVER: Server = Server { seed: 1, layers: 24, decode_steps: 12, graphs: true, slow_attention: None };

/// The files of one of [`SAMPLES`], each a name and its bytes.
pub fn sample(name: &str) -> Option<Vec<(String, Vec<u8>)>> {
    let serve = |label: &str, server: Server| {
        (format!("simulated-{label}.json"), server.program().run_alone().kineto(Recording::default()))
    };
    match name {
        "decode" => Some(vec![serve("decode", SERVER)]),
        "eager" => Some(vec![serve("eager", Server { graphs: false, decode_steps: 6, ..SERVER })]),
        "compare" => Some(vec![
            serve("before", SERVER),
            serve("after", Server { seed: 2, slow_attention: Some((17, 6.0)), ..SERVER }),
        ]),
        "ranks" => Some(four_ranks()),
        _ => None,
    }
}

/// Rank 2 is the straggler.
fn four_ranks() -> Vec<(String, Vec<u8>)> {
    let ranks = [(0, 1.0), (1_830, 1.0), (-420, 1.18), (7_250, 1.0)].map(|(offset, gpu_factor)| Rank {
        gpu_factor,
        clock_offset: Nanos::micros(offset),
        ..Rank::default()
    });
    let executions = training(3, 12, 6).run(&ranks).into_iter();
    executions
        .map(|rank| (format!("simulated-rank-{}.json", rank.number), rank.kineto(Recording::default())))
        .collect()
}
