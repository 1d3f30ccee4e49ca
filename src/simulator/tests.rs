use super::*;
use crate::testing;
use crate::units::{Nanos, Span};

fn span(start: f64, end: f64) -> Span {
    Span::new(micros(start), micros(end))
}

fn round_delays() -> Program {
    let delays = Delays {
        launch_call: micros(4.0),
        replay_call: micros(4.0),
        other_call: micros(1.0),
        launch: micros(10.0),
        replay: micros(10.0),
        gap: micros(2.0),
        wake: micros(3.0),
        queue_depth: 2,
    };
    Program { delays, ..Program::default() }
}

#[test]
fn a_program_worked_by_hand_gives_its_path() {
    let mut program = round_delays();
    let node = |duration, lane, after: &[usize]| Node {
        work: Work::kernel("k", duration),
        lane,
        after: after.into(),
    };
    program.graphs.push(vec![
        node(10.0, 0, &[]),
        node(5.0, 0, &[]),
        node(50.0, 1, &[0]),
        node(10.0, 0, &[2]),
    ]);
    program.push(Instruction::Replay { stream: 7, graph: 0 }).push(Instruction::Sync(Awaited::Stream(7)));
    program.push(Instruction::Launch(7, Work::kernel("last", 1.0)));
    let mut path = program.run_alone().path();
    path.reverse();
    let expected = [
        (span(0.0, 10.0), Spent::Launch),
        (span(10.0, 20.0), Spent::Running(0)),
        (span(20.0, 22.0), Spent::Gap),
        (span(22.0, 72.0), Spent::Running(2)),
        (span(72.0, 74.0), Spent::Gap),
        (span(74.0, 84.0), Spent::Running(3)),
        (span(84.0, 87.0), Spent::Host),
        (span(87.0, 97.0), Spent::Launch),
        (span(97.0, 98.0), Spent::Running(4)),
    ];
    assert_eq!(path, expected);
}

#[test]
fn a_full_queue_blocks_the_next_launch() {
    let mut program = round_delays();
    program.code = vec![Instruction::Launch(7, Work::kernel("k", 100.0)); 3];
    assert_eq!(program.run_alone().calls[2].span, span(8.0, 113.0));
}

#[test]
fn a_collective_ends_everywhere_after_the_last_arrival() {
    let mut program = round_delays();
    program.push(Instruction::Launch(7, Work::kernel("k", 100.0)));
    program.push(Instruction::Launch(7, Work::all_reduce(8, 30.0)));
    let executions = program.run(&[Rank::default(), Rank { gpu_factor: 2.0, ..Rank::default() }]);
    let spans = executions.iter().map(|rank| Span::new(rank.ops[1].start, rank.ops[1].end.time));
    assert_eq!(Vec::from_iter(spans), [span(112.0, 242.0), span(212.0, 242.0)]);
}

#[test]
fn a_rank_writes_its_own_clock() {
    let mut program = round_delays();
    program.compute(1e6).push(Instruction::Launch(7, Work::kernel("k", 1.0)));
    let skewed = Rank { clock_offset: Nanos::micros(-500), drift_ppm: 20.0, ..Rank::default() };
    let origin = |rank: &Execution| testing::trace(rank.kineto(Recording::default())).metadata.origin;
    let executions = program.run(&[Rank::default(), skewed]);
    assert_eq!(origin(&executions[1]) - origin(&executions[0]), Nanos::micros(-480));
}

#[test]
fn every_sample_is_labelled_valid_and_opens_without_warnings() {
    for (name, bytes) in SAMPLES.into_iter().flat_map(|name| sample(name).unwrap()) {
        assert!(name.contains("simulated"));
        serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).unwrap();
        let trace = testing::trace(bytes);
        assert!(trace.ops.len() > 500 && trace.ops.iter().all(|op| op.launch.is_some()), "{name}");
        assert_eq!(trace.warnings.iter().count(), 0, "{name}");
    }
    assert!(sample("other").is_none());
}
