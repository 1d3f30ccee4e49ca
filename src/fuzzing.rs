//! What the targets in `.fuzz/` run. The tests run them on saved inputs and on seeded random ones.

use std::fmt::Write;

use crate::analysis::dependencies::{Dependencies, Point};
use crate::analysis::path::WholePath;
use crate::engine::{Engine, views};
use crate::import::{Content, Loaded, Loader, Piece, Route, Scanned, Unpacker};
use crate::model::{Id, Nanos};
use crate::protocol::{DocId, LoadOptions, Params, Request};

fn load_in_chunks(bytes: &[u8], size: usize, scans_ahead: bool) -> Option<Loaded> {
    let mut loader = Loader::new(LoadOptions::default());
    // White space gets the loader past recognising the file, which it does from one piece.
    let padding = [b' '; crate::import::recognise::HEAD_BYTES];
    let data = [&b"{\"traceEvents\":["[..], &padding].into_iter().chain(bytes.chunks(size));
    let begin = Piece::Begin { name: String::new(), archived: false, route: Route::Stream };
    let mut pieces = [begin]
        .into_iter()
        .chain(data.map(|bytes| Piece::Data { bytes, progress: 1.0 }))
        .chain([Piece::End(None)]);
    let feed = |piece: Piece<&[u8]>| match piece {
        Piece::Data { bytes, .. } if scans_ahead => loader.feed_scanned(piece, Scanned::of(bytes).as_ref()),
        _ => loader.feed(piece),
    };
    pieces.find_map(feed)?.ok()
}

/// Any text as a list of events. Valid JSON must read the same whole, in small chunks and scanned ahead.
pub fn scanner(bytes: &[u8]) {
    let read = |size: usize, scans_ahead: bool| match load_in_chunks(bytes, size, scans_ahead)?.content {
        Content::Trace(trace) => {
            assert!(trace.host.iter().all(|event| Nanos::ZERO <= event.start && event.start <= event.end));
            assert!(trace.ops.iter().all(|op| Nanos::ZERO <= op.start && op.start <= op.end));
            let host = trace.host.iter().map(|event| (event.span(), trace[event.name].to_owned()));
            Some(
                host.chain(trace.ops.iter().map(|op| (op.span(), trace[op.name].to_owned())))
                    .collect::<Vec<_>>(),
            )
        }
        Content::Side(..) => None,
    };
    let (whole, chunked) = (read(usize::MAX, false), read(bytes.len() % 23 + 1, false));
    let ahead = read(bytes.len() / 2 + 1, true);
    if serde_json::from_slice::<serde::de::IgnoredAny>(&[b"[", bytes, b"]"].concat()).is_ok() {
        assert_eq!(whole, chunked);
        assert_eq!(whole, ahead);
    }
}

fn ask_everything(engine: &mut Engine, params: &Params) {
    for view in views::all() {
        engine.ask(DocId(0), Request::View { view: view.name.to_owned(), params: params.clone() });
    }
}

/// Any bytes as a file: through the unpacker and every reader, and then to every view.
pub fn files(bytes: &[u8]) {
    const MAX_PIECES: usize = 16;
    let (mut unpacker, mut loader) =
        (Unpacker::new("file", bytes.to_vec()), Loader::new(LoadOptions::default()));
    let mut engine = Engine::default();
    for _ in 0..MAX_PIECES {
        if let Some(Ok(loaded)) = unpacker.next_piece().and_then(|piece| loader.feed(piece)) {
            engine.open(DocId(engine.roster().len() as u32), loaded);
        }
    }
    ask_everything(&mut engine, &Params::default());
}

/// Any bytes after a start that gets them to one of the other formats' readers, which the first byte chooses.
pub fn readers(bytes: &[u8]) {
    let Some((&choice, rest)) = bytes.split_first() else { return };
    let named = |process: &str| {
        format!(r#"[{{"ph":"M","name":"process_name","pid":0,"args":{{"name":"{process}"}}}},"#)
    };
    let start = match choice % 5 {
        0 => "\n\x0B\x12\x09/host:CPU".to_owned(),
        1 => r#"{"rocprofiler-sdk-tool":[{"#.to_owned(),
        2 => "Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n".to_owned(),
        3 => named("Ascend Hardware"),
        _ => named("/device:GPU:0"),
    };
    files(&[start.as_bytes(), rest].concat());
}

const KINDS: [(&str, &str); 20] = [
    ("kernel", "gemm"),
    ("kernel", "flash_attention"),
    ("kernel", "rms_norm"),
    ("kernel", "ncclDevKernel_AllReduce"),
    ("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)"),
    ("gpu_memset", "Memset (Device)"),
    ("cuda_runtime", "cudaLaunchKernel"),
    ("cuda_runtime", "cudaGraphLaunch"),
    ("cuda_runtime", "cudaMemcpy"),
    ("cuda_runtime", "cudaDeviceSynchronize"),
    ("cuda_runtime", "cudaStreamSynchronize"),
    ("cuda_runtime", "cudaEventSynchronize"),
    ("cuda_runtime", "cudaEventRecord"),
    ("cuda_runtime", "cudaStreamWaitEvent"),
    ("cuda_sync", "Stream Wait Event"),
    ("cuda_sync", "Event Sync"),
    ("cpu_op", "aten::mm"),
    ("python_function", "nn.Module: DecoderLayer_1"),
    ("user_annotation", "execute_context_1(9)_generation_2(2)"),
    ("user_annotation", "ProfilerStep#1"),
];

/// Five bytes make an event. Few distinct times and ids make ties and contradictions common.
fn events_from(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &[kind, start, length, id, place] in bytes.as_chunks().0 {
        let (category, name) = KINDS[usize::from(kind) % KINDS.len()];
        let scale = [1, 30, 1, 2000][usize::from(place >> 6)];
        let (ts, dur, track, node) =
            (1000 + u32::from(start) * scale, u32::from(length % 64) * scale, place % 3, id >> 5);
        let args = format!(
            r#""correlation":{},"stream":{track},"graph node id":{node},"wait_on_stream":{},"wait_on_cuda_event_record_corr_id":{node}"#,
            id % 32,
            place / 3 % 3
        );
        let pid = place >> 5 & 1;
        let _ = write!(
            text,
            r#"{{"ph":"X","cat":"{category}","name":"{name}","pid":{pid},"tid":{track},"ts":{ts},"dur":{dur},"args":{{{args}}}}},"#
        );
    }
    text + "]}"
}

/// Two well-formed traces whose events need make no sense, through every analysis.
pub fn analyses(bytes: &[u8]) {
    let mut engine = Engine::default();
    for part in [bytes, &bytes[bytes.len() / 10 * 5..]] {
        let Some(loaded) = load_in_chunks(events_from(part).as_bytes(), usize::MAX, false) else { return };
        engine.open(DocId(engine.roster().len() as u32), loaded);
    }
    let whole = Params::default();
    if let Ok(run) = engine.context(DocId(0), &whole).and_then(|context| context.run()) {
        let (path, dependencies) = (&run.get::<WholePath>().0, run.get::<Dependencies>());
        assert!(path.segments().all(|segment| segment.span.start < segment.span.end));
        assert_eq!(path.causes.total(), path.window.length());
        for point in (0..dependencies.points.len()).map(Point::at) {
            let order = |point: Point| dependencies.order_key(&run.trace, point);
            assert!(dependencies.edges_into(&run.trace, point).all(|edge| order(edge.from) < order(point)));
        }
    }
    let (name, value) =
        [("scale", "gemm=0.5"), ("step", "0"), ("no-host", "1"), ("span", "9000..90000")][bytes.len() % 4];
    ask_everything(&mut engine, &whole.with(name, value));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_inputs_pass_every_target() {
        let saved = std::fs::read_dir(crate::testing::fixture("fuzz-inputs")).unwrap();
        let inputs: Vec<_> = saved.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect();
        assert!(!inputs.is_empty());
        for target in [scanner, files, readers, analyses] {
            inputs.iter().for_each(|input| target(input));
        }
    }

    #[test]
    fn senseless_traces_keep_the_invariants() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mask = [0xFF, 0x1F][seed as usize % 2];
            analyses(&(0..random.usize(..400)).map(|_| random.u8(..) & mask).collect::<Vec<u8>>());
        }
    }
}
