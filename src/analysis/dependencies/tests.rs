use super::*;
use crate::analysis::path::Path;
use crate::analysis::statistics::quantile;
use crate::analysis::window::Window;
use crate::simulator::{self, Recording, Spent};
use crate::testing;

/// The share of the window on which our path and the simulator's agree, in cause and in operation.
fn agreement(seed: u64, sync_records: bool) -> f64 {
    let execution = simulator::random(seed).run_alone();
    let run = testing::run(execution.kineto(Recording { sync_records, ..Recording::default() }));
    let path = Path::of(&run, &Window::whole(&run));
    assert_eq!(path.causes.total(), execution.window().length(), "seed {seed}");
    let shift = path.window.start - execution.window().start;
    let shifted = |span: Span| Span::new(span.start + shift, span.end + shift);
    let mut agreed = Nanos::ZERO;
    for (span, spent) in execution.path() {
        for segment in
            path.within(shifted(span)).filter(|segment| segment.cause.key() == execution.cause_of(spent))
        {
            let is_same = match (spent, segment.owner) {
                (Spent::Running(_), crate::analysis::path::Owner::Op(op)) => {
                    run.trace[op].end == shifted(span).end
                }
                _ => true,
            };
            agreed += if is_same { segment.span.length() } else { Nanos::ZERO };
        }
    }
    agreed.share_of(path.window.length())
}

#[test]
fn the_path_agrees_with_the_simulator() {
    for sync_records in [true, false] {
        let shares: Vec<f64> = (0..300).map(|seed| agreement(seed, sync_records)).collect();
        let exact = shares.iter().filter(|&&share| share == 1.0).count();
        let [worst, low] = [0.0, 0.05].map(|share| quantile(shares.clone(), share).unwrap());
        println!(
            "sync records {sync_records}: {exact} of 300 exact, 5th percentile {low:.4}, worst {worst:.4}"
        );
        println!(
            "{:?}",
            shares
                .iter()
                .enumerate()
                .filter(|s| *s.1 < 0.99)
                .map(|s| format!("{} {:.2}", s.0, s.1))
                .collect::<Vec<_>>()
        );
    }
}
