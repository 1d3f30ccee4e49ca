//! The `longpole` command. Each view that has a line of help is a subcommand.

mod arguments;
mod files;
mod load;
mod notices;
mod print;
#[cfg(any(feature = "python", test))]
#[cfg_attr(test, allow(dead_code, unused_imports))]
pub mod session;
mod tools;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::ArgMatches;

use crate::engine::views::compare::MARKDOWN;
use crate::engine::{Answer, Arity, Engine, Failure, Outcome, Scope, View, rows, views};
use crate::protocol::{DocId, DocKind, Page, RowQuery, TextFormat, TraceRole};
use files::write_file;
use notices::{complain, inform};

const DONE: u8 = 0;
const UNREADABLE: u8 = 1;
const WRONG_USAGE: u8 = 2;
const REGRESSION: u8 = 3;
const INCONCLUSIVE: u8 = 4;

pub fn run() -> ExitCode {
    run_words(std::env::args_os().collect()).into()
}

/// Runs a command line, the program's name first, and gives its exit status.
pub fn run_words(words: Vec<OsString>) -> u8 {
    let matches = arguments::matches(words);
    let Some((name, matches)) = matches.subcommand() else { return WRONG_USAGE };
    let outcome = match tools::run(name, matches) {
        Some(outcome) => outcome.map(|()| DONE),
        None => views::named(name).and_then(|view| run_view(view, matches)),
    };
    let (message, status) = match outcome {
        Ok(status) => return status,
        Err(Failure::Usage(message)) => (message, WRONG_USAGE),
        Err(failure) => (failure.into_message(), UNREADABLE),
    };
    complain(&message);
    status
}

/// A reader that has gone, as `head` does, is no error.
fn output(text: &str) -> Outcome<()> {
    match io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("The output cannot be written: {error}.").into())
        }
        _ => Ok(()),
    }
}

/// The document that a view of one trace is about: the first that ran on a GPU, or else the first.
fn main_document(engine: &Engine, view: &View) -> DocId {
    let roster = engine.roster();
    let chosen = roster
        .iter()
        .find(|info| info.role == Some(TraceRole::Run))
        .filter(|_| view.scope != Scope::Open)
        .unwrap_or(&roster[0]);
    let traces = roster.iter().filter(|info| info.kind == DocKind::Trace).count();
    if view.scope != Scope::Open && traces > 1 {
        complain(&format!(
            "{traces} traces are in this file; showing {}. Choose another with --member.",
            chosen.name
        ));
    }
    chosen.id
}

/// Every table, or only the first whose title holds `wanted`.
fn csv(page: &Page, wanted: Option<&String>) -> Outcome<String> {
    let mut tables = page.tables();
    if let Some(wanted) = wanted {
        let found = tables.iter().find(|table| table.title.to_lowercase().contains(&wanted.to_lowercase()));
        let titles: Vec<&str> = tables.iter().map(|table| &table.title[..]).collect();
        let missing =
            || Failure::Usage(format!("No table is called `{wanted}`. There are: {}.", titles.join("; ")));
        tables = vec![*found.ok_or_else(missing)?];
    }
    let texts = tables.into_iter().map(|table| rows::text(table, &RowQuery::default(), TextFormat::Csv));
    Ok(texts.collect::<Vec<_>>().join("\n"))
}

/// Answers a view's command about the open files, and writes the files that its options name. Also gives
/// what to print.
fn answer_view(engine: &mut Engine, view: &View, matches: &ArgMatches) -> Outcome<(Answer, String)> {
    let doc = match arguments::member(matches) {
        Some(name) => load::member_named(engine, name)?,
        None => main_document(engine, view),
    };
    let mut params = arguments::params_of(view.options, matches);
    for option in view.options.iter().filter(|option| matches!(option.arity, Arity::Document(_))) {
        if let Some(path) = arguments::path(matches, option.name) {
            params.add(option.name, engine.roster().len());
            load::open_all(engine, &[path], &Default::default())?;
        }
    }
    let mut context = engine.context(doc, &params)?;
    context.wants_data = matches.get_flag("json");
    let mut answer = view.ask(&context)?;
    answer.failure.take().map_or(Ok(()), Err)?;
    for option in view.options.iter().filter(|option| matches!(option.arity, Arity::Output(_))) {
        if let Some(path) =
            arguments::path(matches, option.name).or((option.name == "output").then(|| ".".into()))
        {
            let file = view.file(&context, option.name)?;
            let own_name = std::path::Path::new(&file.name).file_name().unwrap_or_default();
            let path = if path.is_dir() { path.join(own_name) } else { path };
            write_file(&path, &file.bytes)?;
            inform(&format!("wrote {}", path.display()));
        }
    }
    let text = if context.wants_data {
        print::json(std::mem::take(&mut answer.data))
    } else if context.params.is_on(MARKDOWN.name) {
        String::from_utf8_lossy(&view.file(&context, MARKDOWN.name)?.bytes).into_owned()
    } else if matches.get_flag("csv") {
        csv(&answer.page, matches.get_one("table"))?
    } else {
        print::page(&answer.page, arguments::most_rows(matches))
    };
    Ok((answer, text))
}

fn run_view(view: &View, matches: &ArgMatches) -> Outcome<u8> {
    let mut engine = Engine::default();
    let all_read =
        load::open_all(&mut engine, &arguments::files(matches), &arguments::load_options(matches)?)?;
    if !all_read && ["compare", "trend"].contains(&view.name) {
        return Err("Without that file the answer would be about other runs.".to_owned().into());
    }
    // Where a file did not open, that is why the others cannot answer.
    let blame = |failure: Failure| if all_read { failure } else { Failure::Input(failure.into_message()) };
    let (answer, text) = answer_view(&mut engine, view, matches).map_err(blame)?;
    output(&text)?;
    let status = match (answer.regression, all_read) {
        (true, _) => REGRESSION,
        _ if answer.inconclusive => INCONCLUSIVE,
        (_, false) if view.name == "summary" => UNREADABLE,
        _ => DONE,
    };
    // Freeing a large trace takes longer than leaving it to the system.
    std::mem::forget((engine, answer));
    Ok(status)
}
