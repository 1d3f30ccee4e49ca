use fastrand::Rng;
use serde_json::{Value, json};

use super::{events, warnings};
use crate::import::kineto::KinetoReader;
use crate::import::loader::TraceReader;
use crate::import::{Content, Loader, Piece, Route, Scanned, threads};
use crate::model::*;
use crate::protocol::LoadOptions;
use crate::testing::{self, Script, fixture};

/// Valid text that a careless repair would take for the end of a string.
const AWKWARD: [&str; 9] = [
    "plain",
    "",
    "say \"hi\", \"pid\": 1}",
    "C:\\new\\",
    "[{\"a\": \"b\"}, {\"c\": 1}]",
    "é\u{1F600}",
    "a\nb\u{1}",
    "\\\"",
    "x\", \"",
];

fn random_events(random: &mut Rng, count: usize) -> Vec<Value> {
    let value = |random: &mut Rng| match random.usize(..7) {
        0 => json!(AWKWARD[random.usize(..AWKWARD.len())]),
        1 => json!([[1, 2], [], [AWKWARD[random.usize(..AWKWARD.len())], null]]),
        2 => json!({ "inner": { "deep": AWKWARD[random.usize(..AWKWARD.len())] } }),
        3 => json!(random.i64(..)),
        4 => json!(0.25 * f64::from(random.u8(..))),
        _ => json!(random.u32(..1000)),
    };
    let event = |index: usize| {
        let args: serde_json::Map<String, Value> =
            (0..random.usize(..4)).map(|key| (format!("key {key}"), value(random))).collect();
        json!({
            "ph": "X", "cat": (["cpu_op", "kernel", "user_annotation", "cuda_runtime"][random.usize(..4)]),
            "name": AWKWARD[random.usize(..AWKWARD.len())], "pid": 1, "tid": random.u8(..3),
            "ts": (1_000_000 + index * 1125) as f64 / 1000.0, "dur": f64::from(random.u16(..)) / 1000.0, "args": args,
        })
    };
    (0..count).map(event).collect()
}

/// Writes JSON with its keys shuffled and white space anywhere.
fn scrambled(value: &Value, random: &mut Rng) -> String {
    let space = |random: &mut Rng| ["", "", " ", " ", "\n    ", "\r\n", "\t"][random.usize(..7)];
    let Value::Object(fields) = value else { return value.to_string() };
    let mut fields: Vec<_> = fields.iter().collect();
    random.shuffle(&mut fields);
    let field = |(key, value): (&String, &Value)| {
        let [a, b, c, d] = [(); 4].map(|()| space(random));
        let value = if key == "args" { scrambled(value, random) } else { value.to_string() };
        format!("{a}\"{key}\"{b}:{c}{value}{d}")
    };
    format!("{{{}}}", fields.into_iter().map(field).collect::<Vec<_>>().join(","))
}

fn read_in_chunks(text: &[u8], mut size: impl FnMut() -> usize) -> Result<Trace, String> {
    let mut reader = Box::new(KinetoReader::new(LoadOptions::default()));
    let mut rest = text;
    while !rest.is_empty() {
        reader.feed(rest.split_off(..size().min(rest.len())).unwrap(), None);
    }
    reader.finish()
}

/// As [`read_in_chunks`], with each chunk scanned ahead. Also gives how many bytes were taken from that.
fn read_scanned(text: &[u8], size: usize) -> (Trace, usize) {
    let mut reader = Box::new(KinetoReader::new(LoadOptions::default()));
    for chunk in text.chunks(size) {
        match Scanned::of(chunk) {
            Some(scanned) => reader.feed_scanned(chunk, &scanned, None),
            None => reader.feed(chunk, None),
        }
    }
    let taken = reader.taken_as_scanned;
    (reader.finish().unwrap(), taken)
}

/// Returns the share of `text` that was taken as scanned ahead.
#[track_caller]
fn check_scanning_ahead(text: &[u8], size: usize, label: &str) -> f64 {
    let ((ahead, taken), plain) = (read_scanned(text, size), read_in_chunks(text, || size).unwrap());
    assert_eq!((events(&ahead), warnings(&ahead)), (events(&plain), warnings(&plain)), "{label}, {size}");
    let texts = |trace: &Trace| -> Vec<String> {
        (0..trace.strings.len()).map(|index| trace[Sym::at(index)].to_owned()).collect()
    };
    assert_eq!(texts(&ahead), texts(&plain), "{label}, {size}");
    taken as f64 / text.len() as f64
}

#[test]
fn scanning_ahead_changes_nothing_and_does_most_of_the_work() {
    for seed in 0..30 {
        let random = &mut Rng::with_seed(seed);
        let source = random_events(random, 200);
        let written: Vec<String> = source.iter().map(|event| scrambled(event, random)).collect();
        let text = format!("{{\"traceEvents\": [{}]}}", written.join(",\n"));
        check_scanning_ahead(text.as_bytes(), random.usize(100..1000), "whole");
        assert!(check_scanning_ahead(text.as_bytes(), 8000, "whole") > 0.8, "seed {seed}");
        let mut damaged = text.into_bytes();
        for _ in 0..10 {
            let at = random.usize(100..damaged.len());
            damaged[at] = b"\"{}],\\\xFF"[random.usize(..7)];
        }
        check_scanning_ahead(&damaged, random.usize(300..3000), &format!("seed {seed}"));
    }
}

#[test]
fn what_only_looks_like_events_is_not_taken_from_a_scan_ahead() {
    let event = |name: &str, args: Value| json!({ "ph": "X", "cat": "cpu_op", "name": name, "pid": 1, "tid": 1, "ts": 5, "dur": 1, "args": args });
    let decoys = json!(vec![event("decoy", json!({})); 30]);
    let real = vec![event("real", json!({ "inner": decoys })); 4];
    let text = json!({ "before": decoys, "traceEvents": real, "after": decoys }).to_string();
    for size in (150..4000).step_by(77) {
        let (trace, _) = read_scanned(text.as_bytes(), size);
        assert_eq!(trace.host.iter().map(|event| &trace[event.name]).collect::<Vec<_>>(), ["real"; 4]);
    }
}

#[test]
fn threads_that_scan_keep_the_order_of_a_file() {
    let source = random_events(&mut Rng::with_seed(2), 12_000);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({ "traceEvents": source }).to_string()).unwrap();
    for scanners in [1, 3] {
        let outcomes = threads::load(&[file.path().into()], &LoadOptions::default(), scanners, |_| {});
        let trace = testing::first_trace(outcomes);
        assert!(events(&trace) == reference(&source) && warnings(&trace).is_empty(), "{scanners}");
    }
}

/// What [`events`] should say, worked out from serde_json's reading.
fn reference(source: &[Value]) -> Vec<String> {
    let line = |event: &Value| {
        let kind = match event["cat"].as_str().unwrap() {
            "cpu_op" => "Operator",
            "kernel" => "Kernel",
            "user_annotation" => "Range",
            _ => "Call",
        };
        let [start, length] = ["ts", "dur"].map(|key| (event[key].as_f64().unwrap() * 1000.0).round() as i64);
        let text = |value: &Value| {
            value.as_str().map_or(value.to_string(), str::to_owned).replace(char::is_whitespace, "")
        };
        let args: Vec<_> =
            event["args"].as_object().unwrap().iter().map(|(key, value)| (key, text(value))).collect();
        format!(
            "{kind} {} {:?} {} {args:?}",
            event["name"].as_str().unwrap(),
            (start, start + length),
            event["tid"]
        )
    };
    let mut lines: Vec<String> = source.iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn chunks_event_order_key_order_and_white_space_change_nothing() {
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let mut source = random_events(random, 60);
        random.shuffle(&mut source);
        let written: Vec<String> = match seed % 3 {
            0 => source.iter().map(Value::to_string).collect(),
            1 => source.iter().map(|event| format!("{event:#}")).collect(),
            _ => source.iter().map(|event| scrambled(event, random)).collect(),
        };
        let text = format!("{{\"a\": [1], \"traceEvents\" : [{}], \"z\": \"]\"}}", written.join(",\n"));
        let longest = [2, 50, 3000, 100_000][seed as usize % 4];
        let trace = read_in_chunks(text.as_bytes(), || random.usize(1..longest)).unwrap();
        assert_eq!(events(&trace), reference(&source), "seed {seed}");
        assert_eq!(warnings(&trace), [], "seed {seed}");
    }
}

#[test]
fn repairs_do_not_depend_on_where_chunks_end() {
    for entry in std::fs::read_dir(fixture("cases")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|kind| kind == "json") && !path.ends_with("expected.json") {
            let text = std::fs::read(&path).unwrap();
            let [whole, bytewise] = [usize::MAX, 1].map(|size| read_in_chunks(&text, || size).unwrap());
            assert_eq!(
                (events(&whole), warnings(&whole)),
                (events(&bytewise), warnings(&bytewise)),
                "{path:?}"
            );
        }
    }
}

#[test]
fn a_file_cut_at_any_byte_keeps_the_events_before_the_cut() {
    let source = random_events(&mut Rng::with_seed(7), 8);
    let (mut text, mut ends) = ("{\"traceEvents\": [".to_owned(), Vec::new());
    for event in &source {
        text += &event.to_string();
        ends.push(text.len());
        text += ", ";
    }
    for cut in 0..text.len() {
        let whole = ends.partition_point(|&end| end <= cut);
        match read_in_chunks(&text.as_bytes()[..cut], || usize::MAX) {
            Ok(trace) => {
                assert_eq!(events(&trace), reference(&source[..whole]), "cut at {cut}");
                assert_eq!(warnings(&trace), [(WarningCode::Truncated, 1)], "cut at {cut}");
            }
            Err(message) => assert!(whole == 0 && message.contains("cut short"), "cut at {cut}: {message}"),
        }
    }
}

fn one_event(fields: &str) -> Trace {
    testing::trace(format!(
        r#"[{{"ph": "X", "cat": "cpu_op", {fields}, "pid": 1, "tid": 1, "ts": 5, "dur": 1}}]"#
    ))
}

#[test]
fn repaired_names_read_as_the_profiler_meant_them() {
    for name in [
        r#"run.py(3): say "hi" twice"#,
        r#"f("a", "b")"#,
        r#"d = {"k": "v"} ok"#,
        r"C:\new\model.py(9)",
        r"C:\work\",
        "two\nlines",
    ] {
        let trace = one_event(&format!(r#""name": "{name}""#));
        assert_eq!(&trace[trace.host.first().unwrap().name], name);
        assert_eq!(warnings(&trace), [(WarningCode::Repaired, 1)], "{name}");
    }
}

#[test]
fn odd_arguments_are_kept_as_written() {
    let trace = one_event(
        r#""name": "a", "args": { , "id": 18446744073709551613, "rate": N/A, "none": , "last": -3, }"#,
    );
    let args = trace.host.first().unwrap().args;
    let values = ["id", "rate", "none", "last"].map(|key| trace.text_arg(args, key).unwrap());
    assert_eq!(values, ["18446744073709551613", "N/A", "", "-3"]);
}

#[test]
fn garbage_between_events_costs_only_what_it_touches() {
    let source = random_events(&mut Rng::with_seed(9), 3);
    let text =
        format!("{{\"traceEvents\": [{}, {{\"ph\" \0\0\0 oops}}, {}, {}]}}", source[0], source[1], source[2]);
    let trace = testing::trace(text);
    assert_eq!((events(&trace), warnings(&trace)), (reference(&source), vec![(WarningCode::Damaged, 1)]));
}

#[test]
fn metadata_may_follow_the_events() {
    let events = Script::default().kernel("k", 7, 0.0, 1.0, 1).events.remove(0);
    let after = r#""baseTimeNanoseconds": 1700000000000000000, "distributedInfo": {"rank": 3, "world_size": 8}, "deviceProperties": [{"id": 0, "name": "H100"}]"#;
    let trace = testing::trace(format!("{{\"traceEvents\": [{events}], {after}}}"));
    assert_eq!((trace.metadata.rank, trace.metadata.world_size), (Some(3), Some(8)));
    assert_eq!(
        (trace.metadata.base_time, trace.devices.first().unwrap().name.as_str()),
        (Nanos(1_700_000_000_000_000_000), "H100")
    );
}

#[test]
fn ids_of_a_merged_trace_stay_with_their_rank() {
    let event = |category: &str, pid: &str, ts: u32| json!({ "ph": "X", "cat": category, "name": "n", "pid": pid, "tid": 1, "ts": ts, "dur": 1, "args": { "correlation": 5 } });
    let events = [
        event("cuda_runtime", "[TP00] 9", 10),
        event("cuda_runtime", "[TP01] 8", 11),
        event("kernel", "[TP00] 0", 20),
        event("kernel", "[TP01] 0", 21),
    ];
    let trace = testing::trace(json!({ "traceEvents": events }).to_string());
    let launches: Vec<_> = trace.ops.iter().map(|op| trace.call_event(op.launch.unwrap()).start).collect();
    assert_eq!((launches, trace.devices.len()), (vec![Nanos(0), Nanos(1000)], 2));
}

#[test]
fn an_event_that_never_ended_runs_to_the_end_of_the_trace() {
    let mut script = Script::default();
    script.kernel("k", 7, 10.0, 30.0, 1).events.push(
        json!({ "ph": "B", "cat": "user_annotation", "name": "open", "pid": 1, "tid": 1, "ts": 1_000_000 }),
    );
    let trace = testing::trace(script.json());
    assert_eq!(
        (trace.host.first().unwrap().end, warnings(&trace)),
        (Nanos::micros(40), vec![(WarningCode::Unfinished, 1)])
    );
}

fn load_with(options: LoadOptions, text: &str) -> Result<usize, bool> {
    let mut loader = Loader::new(options);
    let begin = Piece::Begin { name: String::new(), archived: false, route: Route::Stream };
    let pieces = [begin, Piece::Data { bytes: text.as_bytes(), progress: 1.0 }, Piece::End(None)];
    match pieces.into_iter().find_map(|piece| loader.feed(piece)).unwrap().map(|loaded| loaded.content) {
        Ok(Content::Trace(trace)) => Ok(trace.host.len()),
        Ok(_) => panic!("not a trace"),
        Err(refusal) => Err(refusal.too_large),
    }
}

#[test]
fn a_trace_over_its_budget_is_refused_and_a_part_of_it_opens() {
    let mut script = Script::default();
    for index in 0..1000 {
        script.host(
            if index % 10 == 0 { "cpu_op" } else { "python_function" },
            "f",
            f64::from(index) * 10.0,
            1.0,
        );
    }
    let (text, tight) =
        (script.json(), LoadOptions { memory_budget: Some(20_000), ..LoadOptions::default() });
    assert_eq!(load_with(tight.clone(), &text), Err(true));
    assert_eq!(load_with(LoadOptions { skip_python: true, ..tight.clone() }, &text), Ok(100));
    let span = Some(Span::new(Nanos::micros(1005), Nanos::micros(1505)));
    assert_eq!(load_with(LoadOptions { span, ..tight }, &text), Ok(50));
}
