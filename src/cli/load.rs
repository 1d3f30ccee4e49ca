//! Reads files from disk: several at a time, with a progress bar.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::engine::{Document, Engine, Failure, Outcome};
use crate::import::{Loaded, report, threads};
use crate::protocol::recordings::by_recording;
use crate::protocol::{DocId, LoadOptions, Refusal, cores};

/// A read shorter than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(400);
const PROGRESS_UNITS: f64 = 1000.0;

/// A document on its way from the thread that read and first analysed it.
struct Opened(Document);

// SAFETY: its `Rc`s were all made for it, and no clone of them is outside it.
unsafe impl Send for Opened {}

/// `parts` are one file, or the files of one recording.
fn load(
    parts: &[PathBuf],
    options: &LoadOptions,
    scanners: usize,
    bar: &ProgressBar,
) -> Vec<Result<Loaded, Refusal>> {
    let mut shown = 0;
    threads::load(parts, options, scanners, |progress| {
        let reached = (progress * PROGRESS_UNITS) as u64;
        bar.inc(reached.saturating_sub(std::mem::replace(&mut shown, reached)));
        if bar.elapsed() > PATIENCE && bar.is_hidden() {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    })
}

/// Whether the same recording lies beside this file, in a form that is quicker to open or holds more.
fn has_better_copy(path: &Path) -> bool {
    let name = path.to_string_lossy();
    [(".nsys-rep", ".sqlite"), (".trace.json.gz", ".xplane.pb")].iter().any(|(own, better)| {
        name.strip_suffix(own).is_some_and(|stem| Path::new(&format!("{stem}{better}")).is_file())
    })
}

/// `paths`, with each folder replaced by the files under it, in order of name.
pub fn expand(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in paths {
        match std::fs::read_dir(path) {
            Ok(entries) => {
                let visible =
                    entries.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
                // A link to a folder could lead in a circle.
                let inside =
                    visible.map(|entry| entry.path()).filter(|path| !(path.is_symlink() && path.is_dir()));
                let mut inside: Vec<PathBuf> = inside.collect();
                inside.retain(|path| !has_better_copy(path));
                inside.sort();
                files.extend(expand(&inside));
            }
            Err(_) => files.push(path.clone()),
        }
    }
    files
}

/// Opens what it can and names the rest on standard error. Returns whether every file that was
/// named outright opened, and fails if nothing did.
pub fn open_all(engine: &mut Engine, paths: &[PathBuf], options: &LoadOptions) -> Outcome<bool> {
    let files = by_recording(expand(paths), |path| path.display().to_string());
    let bar = ProgressBar::with_draw_target(
        Some(files.len() as u64 * PROGRESS_UNITS as u64),
        ProgressDrawTarget::hidden(),
    );
    bar.set_style(
        ProgressStyle::with_template("Reading {wide_bar} {percent:>3}% {eta}")
            .unwrap_or_else(|_| ProgressStyle::default_bar()),
    );
    let queue = Mutex::new(files.iter().enumerate());
    let next = || queue.lock().ok()?.next();
    // All the files stay open, so reading many at once takes little more memory than reading them in turn.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let readers = cores.min(files.len());
    let open = |parts: &[PathBuf]| -> Vec<Result<Opened, Refusal>> {
        // A report in a folder is likely to be a copy of the traces beside it, so only a named one is opened.
        let report = paths.contains(&parts[0]).then(|| report::load(&parts[0], options)).flatten();
        let scanners = cores::scanners(cores, readers, parts[0].metadata().map_or(0, |file| file.len()));
        let outcomes = report.unwrap_or_else(|| load(parts, options, scanners, &bar)).into_iter();
        outcomes.map(|outcome| Ok(Opened(Document::new(DocId(0), outcome?)))).collect()
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let read_some =
            || std::iter::from_fn(next).map(|(index, parts)| (index, open(parts))).collect::<Vec<_>>();
        let readers: Vec<_> = (0..readers).map(|_| scope.spawn(read_some)).collect();
        readers
            .into_iter()
            .flat_map(|reader| reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    bar.finish_and_clear();
    results.sort_by_key(|&(index, _)| index);

    let (before, mut refusals, mut all_read) = (engine.roster().len(), Vec::new(), true);
    for (index, outcomes) in results {
        let (has_opened, is_named) = (outcomes.iter().any(Result::is_ok), paths.contains(&files[index][0]));
        all_read &= has_opened || !is_named;
        if has_opened || is_named {
            files[index].iter().for_each(|path| super::files::note_input(path));
        }
        for outcome in outcomes {
            match outcome {
                Ok(Opened(mut document)) => {
                    document.info.id = DocId(engine.roster().len() as u32);
                    engine.add(document);
                }
                Err(Refusal { name, message, .. }) => {
                    refusals.push(format!("{}: {message}", super::print::harmless(&name)))
                }
            }
        }
    }
    if engine.roster().len() == before {
        return Err(if refusals.is_empty() {
            "There are no files in that folder.".to_owned()
        } else {
            refusals.join("\n")
        }
        .into());
    }
    super::complain(&refusals.join("\n"));
    Ok(all_read)
}

pub fn member_named(engine: &Engine, text: &str) -> Outcome<DocId> {
    engine.roster().iter().find(|info| info.name.contains(text)).map(|info| info.id).ok_or_else(|| {
        let names: Vec<&str> = engine.roster().iter().take(16).map(|info| info.name.as_str()).collect();
        Failure::Usage(format!("No trace has `{text}` in its name. There are {}.", names.join(", ")))
    })
}
