//! Each document's part of a report, made by the worker that holds it.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{NO_PYTHON, ONLY_WINDOW, REDACT};
use crate::analysis::window::Window;
use crate::engine::views::compare;
use crate::engine::{Body, Context, Extract, Failure, Outcome};
use crate::export::{Cut, Export, Redactor, gzip};
use crate::model::HostKind;
use crate::protocol::{Params, TraceRole, key};

/// The parameters that decide what is kept.
pub fn choice(params: &Params) -> Params {
    let window: &[&str] = if params.is_on(ONLY_WINDOW.name) { &key::WINDOW } else { &[] };
    params.only(&[&[ONLY_WINDOW.name, NO_PYTHON.name, REDACT.name], window].concat())
}

/// An extract of every open document, or the first reason why there is none.
pub fn of_each<T: Extract>(context: &Context<'_>, params: &Params) -> Outcome<Vec<Rc<T>>> {
    let docs: Vec<_> = context.roster().iter().map(|info| info.id).collect();
    let made = context.extracts::<T>(&docs, params)?.into_iter().zip(context.roster());
    made.map(|(made, info)| made.map_err(|message| Failure::Usage(format!("{}: {message}", info.name))))
        .collect()
}

pub fn redactor(context: &Context<'_>) -> Outcome<Redactor> {
    match context.params.is_on(REDACT.name) {
        true => Ok(Redactor::new(context.run()?.trace.metadata.host_name.as_deref())?),
        false => Ok(Redactor::default()),
    }
}

/// A capture or a front end has no steps of its own, and is kept whole beside the run that it explains.
fn kept_window(context: &Context<'_>) -> Outcome<Option<Rc<Window>>> {
    let has_runs = context.roster().iter().any(|info| info.role == Some(TraceRole::Run));
    let is_cut = context.params.is_on(ONLY_WINDOW.name)
        && (context.document.info.role == Some(TraceRole::Run) || !has_runs);
    is_cut.then(|| context.window()).transpose()
}

pub fn cut(context: &Context<'_>, window: Option<&Window>) -> Outcome<Cut> {
    Ok(Cut::new(&context.run()?.trace, window, context.params.is_on(NO_PYTHON.name)))
}

#[derive(Serialize, Deserialize)]
pub struct Contents {
    /// Which part of the file is kept.
    pub part: String,
    /// A trace's GPU operations, its host events, and the Python frames among those.
    pub events: Option<[usize; 3]>,
    pub packed: u64,
    pub host_name: Option<String>,
}

impl Extract for Contents {
    const NAME: &'static str = "report contents";

    fn make(context: &Context<'_>) -> Outcome<Self> {
        const SAMPLE_BYTES: usize = 1 << 20;
        if let Body::Bytes(bytes) = &context.document.body {
            let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
            let packed = gzip(sample).len() as u64 * bytes.len() as u64 / sample.len().max(1) as u64;
            return Ok(Self { part: "the whole file".to_owned(), events: None, packed, host_name: None });
        }
        let (trace, window) = (&context.run()?.trace, kept_window(context)?);
        let cut = cut(context, window.as_deref())?;
        let frames = cut.host.iter().filter(|&&event| trace[event].kind() == HostKind::Python).count();
        let size = Export::new(trace, &cut, &redactor(context)?).size().map_err(|error| error.to_string())?;
        Ok(Self {
            part: window.map_or_else(|| "the whole trace".to_owned(), |window| window.label.clone()),
            events: Some([cut.ops.len(), cut.host.len(), frames]),
            packed: size.packed,
            host_name: trace.metadata.host_name.clone(),
        })
    }
}

/// A document as gzip that Longpole reads back.
#[derive(Serialize, Deserialize)]
pub struct Packed(#[serde(with = "serde_bytes")] pub Vec<u8>);

impl Extract for Packed {
    const NAME: &'static str = "report data";

    fn make(context: &Context<'_>) -> Outcome<Self> {
        if let Body::Bytes(bytes) = &context.document.body {
            return Ok(Self(gzip(bytes)));
        }
        let cut = cut(context, kept_window(context)?.as_deref())?;
        let packed = Export::new(&context.run()?.trace, &cut, &redactor(context)?).gzipped();
        Ok(Self(packed.map_err(|error| error.to_string())?))
    }
}

/// The page's parameters, as they must be for the report to show what the page does.
pub fn saved_view(context: &Context<'_>) -> Outcome<Params> {
    let mut params = context.params.clone();
    super::VIEW.options.iter().for_each(|option| params.remove(option.name));
    params.remove(key::VIEW);
    context.params.get(super::OPENS.name).into_iter().for_each(|view| params.add(key::VIEW, view));
    if let Ok(run) = context.run() {
        let window = kept_window(context)?;
        cut(context, window.as_deref())?.translate(run, window.as_deref(), &mut params);
        if window.is_some_and(|window| !window.is_whole) {
            // They count steps that the report no longer has.
            compare::STEP_CHOICES.iter().for_each(|option| params.remove(option.name));
        }
        let redactor = redactor(context)?;
        for (name, value) in std::mem::take(&mut params).iter() {
            params.add(name, redactor.clean(value));
        }
    }
    Ok(params)
}
