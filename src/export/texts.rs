//! A trace's text and times as JSON.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;

use serde_json::Value;

use super::Redactor;
use crate::model::{ArgValue, Id, Nanos, Sym, Trace};

/// Writes whole nanoseconds as microseconds, exactly.
pub struct Micros(pub Nanos);

impl fmt::Display for Micros {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, size) = (if self.0 < Nanos::ZERO { "-" } else { "" }, self.0.0.unsigned_abs());
        match size % 1000 {
            0 => write!(out, "{sign}{}", size / 1000),
            fraction => write!(out, "{sign}{}.{fraction:03}", size / 1000),
        }
    }
}

/// Encodes each distinct text once.
pub struct Texts<'a> {
    trace: &'a Trace,
    pub redactor: &'a Redactor,
    quoted: Vec<OnceCell<Box<str>>>,
    raw: Vec<OnceCell<Box<str>>>,
}

impl<'a> Texts<'a> {
    pub fn new(trace: &'a Trace, redactor: &'a Redactor) -> Self {
        let cells = || vec![OnceCell::new(); trace.strings.len()];
        Self { trace, redactor, quoted: cells(), raw: cells() }
    }

    pub fn quote(&self, text: &str) -> String {
        Value::from(self.redactor.clean(text)).to_string()
    }

    pub fn quoted(&self, text: Sym) -> &str {
        self.quoted[text.index()].get_or_init(|| self.quote(&self.trace[text]).into())
    }

    pub fn value(&self, value: ArgValue) -> Cow<'_, str> {
        match value {
            ArgValue::Int(number) => number.to_string().into(),
            ArgValue::Text(text) => self.quoted(text).into(),
            ArgValue::Json(text) => {
                (**self.raw[text.index()].get_or_init(|| self.json(&self.trace[text]).into())).into()
            }
        }
    }

    /// As it was written, which keeps every digit. What the profiler left invalid becomes text.
    fn json(&self, text: &str) -> String {
        let Ok(mut value) = serde_json::from_str::<Value>(text) else { return self.quote(text) };
        if !self.redactor.is_on() || !text.contains('"') {
            return text.to_owned();
        }
        let mut pending = vec![&mut value];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => *text = self.redactor.clean(text).into_owned(),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => {
                    let entries = std::mem::take(fields).into_iter();
                    fields
                        .extend(entries.map(|(key, value)| (self.redactor.clean(&key).into_owned(), value)));
                    pending.extend(fields.values_mut());
                }
                _ => {}
            }
        }
        value.to_string()
    }
}
