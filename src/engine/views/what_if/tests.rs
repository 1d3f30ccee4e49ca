use serde_json::Value;

use crate::analysis::statistics::median;
use crate::engine::{Engine, Failure};
use crate::protocol::Block;
use crate::simulator;
use crate::testing::{ask, corpus_file, engine, fixture};

fn opened(path: &std::path::Path) -> Engine {
    engine([("trace", std::fs::read(path).unwrap())])
}

fn data(engine: &mut Engine, options: &[(&str, &str)]) -> Value {
    let answer = ask(engine, "what-if", options).unwrap();
    assert_eq!(answer.failure, None);
    answer.data
}

fn after(engine: &mut Engine, options: &[(&str, &str)]) -> f64 {
    data(engine, options)["after_ns"].as_f64().unwrap()
}

fn decode() -> Engine {
    engine(simulator::sample("decode").unwrap())
}

#[test]
fn the_cases_give_their_values() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(fixture("cases/expected.json")).unwrap()).unwrap();
    let mut checked = 0;
    for (file, case) in expected.as_object().unwrap() {
        for wanted in case["what_if"].as_array().into_iter().flatten() {
            let mut engine = opened(&fixture(&format!("cases/{file}")));
            let after = after(&mut engine, &[("scale", wanted["scale"].as_str().unwrap())]);
            assert_eq!(Some(after), wanted["after_ns"].as_f64(), "{file} {wanted}");
            checked += 1;
        }
    }
    assert_eq!(checked, 4);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ../shared")]
fn an_eager_loop_without_its_host_takes_what_it_took_as_a_graph() {
    let path = corpus_file("kineto/mlp-eager.json.gz");
    let step = after(&mut opened(&path), &[("no-host", "1")]) / 7.0;
    assert!((step / 963_000.0 - 1.0).abs() < 0.1, "{step}");
}

fn median_step(data: &Value, key: &str) -> f64 {
    median(data["steps"].as_array().unwrap().iter().map(|step| step[key].as_f64().unwrap())).unwrap()
}

/// Each loop was recorded on a GPU, changed, and recorded again. The profiler's start-up slows the
/// first step by a different amount each time, so median steps are compared.
#[test]
fn predictions_match_loops_that_were_really_changed() {
    let pairs = [
        ("graph", ("scale", "routed=0.25"), "graph-routed-faster"),
        ("graph", ("scale", "shared=3"), "graph-shared-slower"),
        ("graph-syncs", ("scale", "routed=0.25"), "graph-routed-faster"),
        ("streams", ("scale", "routed=0.25"), "streams-routed-faster"),
        ("streams", ("scale", "shared=3"), "streams-shared-slower"),
        ("streams-syncs", ("scale", "routed=0.25"), "streams-routed-faster"),
        ("streams-syncs", ("scale", "shared=3"), "streams-shared-slower"),
        ("streams", ("no-host", "1"), "graph"),
        ("mlp-eager", ("no-host", "1"), "mlp-graph"),
        ("readback", ("drop-sync", "aten::item"), "readback-dropped"),
        ("flood", ("scale", "routed=0.5"), "flood-faster"),
    ];
    let open = |name: &str| opened(&fixture(&format!("fixtures/recorded/{name}.json.gz")));
    let mut misses = Vec::new();
    for (before, change, really) in pairs {
        let (predicted, real) = (data(&mut open(before), &[change]), data(&mut open(really), &[]));
        let (was, predicted) = (median_step(&predicted, "before_ns"), median_step(&predicted, "after_ns"));
        let real = median_step(&real, "before_ns");
        let error = predicted / real - 1.0;
        println!(
            "{before} {change:?}: was {was}, predicted {predicted}, real {real}, {:+.1}%",
            error * 100.0
        );
        // The changed loops were recorded without sync records, which add 1% to a step's host time.
        let overhead = if before.ends_with("-syncs") { 0.01 } else { 0.0 };
        let tolerance = overhead + if change.0 == "no-host" { 0.1 } else { 0.05 };
        misses.extend((error.abs() > tolerance).then_some((before, change, error)));
    }
    assert_eq!(misses, []);
}

#[test]
fn bad_changes_say_what_is_wrong_and_leave_the_fields() {
    let mut engine = opened(&fixture("cases/graph-chain.json"));
    let cases = [
        ("scale", "gemm(=0.5", "not a valid regular expression"),
        ("scale", "nothing=0.5", "matches no GPU operation"),
        ("scale", "gemm=-1", "negative"),
        ("scale", "gemm=NaN", "not a number"),
        ("scale", "gemm=inf", "not a number"),
        ("scale", "gemm", "has no factor"),
        ("scale-class", "gems=0.5", "There is no class"),
        ("scale-class", "sampling=0.5", "matches no"),
        ("scale-range", "forward=0.5", "matches no marked range"),
        ("scale-event", "g99=0.5", "matches no event"),
        ("scale-host", "aten=0.5", "matches no operator"),
        ("remove", "[", "not a valid regular expression"),
        ("drop-sync", "[", "not a valid regular expression"),
        ("drop-sync", "cudaGraphLaunch", "matches no blocking call"),
    ];
    for (option, value, expected) in cases {
        let answer = ask(&mut engine, "what-if", &[(option, value)]).unwrap();
        let Some(Failure::Usage(message)) = answer.failure else { panic!("{option} {value} passed") };
        assert!(message.contains(expected), "{message}");
        assert!(
            matches!(answer.page.blocks[..], [Block::Note(ref note, _), Block::Controls(_), Block::Beside(_)] if *note == message)
        );
    }
}

#[test]
fn steps_add_up_and_give_tokens_per_second() {
    let data = data(&mut decode(), &[("start-iter", "1"), ("scale", "fused_moe=0.5")]);
    let steps = data["steps"].as_array().unwrap();
    assert_eq!(steps.len(), 12);
    for side in ["before", "after"] {
        let key = format!("{side}_ns");
        let total: f64 = steps.iter().map(|step| step[&key].as_f64().unwrap()).sum();
        assert_eq!(Some(total), data[&key].as_f64());
        assert_eq!(data["tokens_per_second"][side].as_f64(), Some(12.0 * 32.0 * 1e9 / total));
    }
    assert!(steps.iter().all(|step| step["after_ns"].as_i64() < step["before_ns"].as_i64()));
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ../shared")]
fn a_step_queued_behind_another_does_not_count_its_wait() {
    let path = corpus_file("kineto/vllm-graphs-gb10.json.gz");
    let mut engine = opened(&path);
    let (whole, alone) = (data(&mut engine, &[]), data(&mut engine, &[("step", "4")]));
    assert_eq!(alone["steps"].as_array().unwrap(), &[whole["steps"][4].clone()]);
    // Ten like steps make up the trace.
    let [whole, alone] = [whole, alone].map(|data| data["tokens_per_second"]["before"].as_f64().unwrap());
    assert!((alone / whole - 1.0).abs() < 0.05, "{alone} against {whole}");
}

#[test]
fn opportunities_quote_what_their_own_option_predicts() {
    let mut engine = decode();
    let unchanged = data(&mut engine, &[("step", "3")]);
    let (before, opportunities) =
        (unchanged["before_ns"].as_f64().unwrap(), unchanged["opportunities"].as_array().unwrap());
    for option in ["scale", "scale-class", "scale-host"] {
        let found = opportunities.iter().find(|found| found["option"] == option).unwrap();
        for (factor, key) in [(0.5, "gain_halved_ns"), (0.0, "gain_free_ns")] {
            let value = format!("{}={factor}", found["subject"].as_str().unwrap());
            assert_eq!(
                Some(before - after(&mut engine, &[("step", "3"), (option, &value)])),
                found[key].as_f64()
            );
        }
    }
    // The shared expert's GEMMs run beside the longer routed experts.
    let hidden =
        opportunities.iter().find(|found| found["name"].as_str().unwrap().starts_with("sm90_xmma")).unwrap();
    assert!(
        hidden["own_ns"].as_i64() > Some(1_000_000) && hidden["gain_free_ns"].as_i64() < Some(10_000),
        "{hidden}"
    );
}

#[test]
fn a_free_layer_gains_its_share_of_a_step() {
    let mut engine = decode();
    let gain =
        after(&mut engine, &[("step", "3")]) - after(&mut engine, &[("step", "3"), ("scale-layer", "5=0")]);
    // The sample's layers have 205.3 microseconds of kernels on their longer branch, within 3%.
    assert!((gain / 205_300.0 - 1.0).abs() < 0.03, "{gain}");
}

#[test]
fn an_earlier_scenario_leaves_nothing_in_the_next() {
    let (lone, moved) = (("scale-class", "gemm=0.5"), ("scale-class", "gemm=0.2"));
    let [other, other_moved] = ["attention=0.5", "attention=0.1"].map(|value| ("scale-class", value));
    let mut used = decode();
    for options in [&[][..], &[lone], &[moved], &[moved, other], &[moved, other_moved], &[other_moved]] {
        let [after_others, first] =
            [&mut used, &mut decode()].map(|engine| ask(engine, "what-if", options).unwrap().page);
        assert!(after_others == first, "{options:?}");
    }
}
