//! Batches, times and features, for people and for JSON.

use serde_json::{Value, json};

use crate::analysis::latency::{Batch, Feature, Lengths, Model, Prediction};
use crate::protocol::{Cell, Control, Input};
use crate::units::format::{count, counted, duration, number};

pub fn nanos(seconds: f64) -> f64 {
    seconds * 1e9
}

pub fn time(seconds: f64) -> String {
    duration(nanos(seconds))
}

pub fn time_cell(seconds: impl Into<Option<f64>>) -> Cell {
    seconds.into().map(nanos).into()
}

pub fn whole_nanos(seconds: f64) -> i64 {
    nanos(seconds).round() as i64
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Its name in the saved model and in the benchmark.
pub fn feature_name(feature: Feature) -> String {
    json!(feature).as_str().unwrap_or_default().to_owned()
}

pub fn range(least: f64, most: f64) -> String {
    if least == most { number(least) } else { format!("{} to {}", number(least), number(most)) }
}

/// As the calculator takes it.
pub fn lengths(lengths: &Lengths) -> String {
    let parts: Vec<String> =
        lengths.0.iter().map(|(requests, length)| format!("{requests}x{length}")).collect();
    if parts.is_empty() { "none".to_owned() } else { parts.join(", ") }
}

/// Leaves out what the model does not know of.
pub fn batch(model: &Model, batch: &Batch) -> String {
    let phase = |lengths: &Lengths, noun: &str, sum: Feature, measure: &str| {
        let requests = counted(lengths.requests() as usize, noun);
        let about = if lengths.0.len() > 1 { "on average " } else { "" };
        let sized = format!("{requests} of {about}{} {measure}", count(lengths.mean().round() as i64));
        (!lengths.0.is_empty()).then_some(if model.records(sum) { sized } else { requests })
    };
    let prefill = phase(&batch.prefill, "prefill", Feature::SumPrefillLen, "tokens");
    let decode = phase(&batch.decode, "decode", Feature::SumDecodeLen, "context tokens");
    prefill.into_iter().chain(decode).collect::<Vec<_>>().join(" and ")
}

pub fn interval(prediction: &Prediction) -> String {
    let words = |(low, high): (f64, f64)| format!("90% interval {} to {}", time(low), time(high));
    prediction.interval.map_or_else(|| "One row gives no interval".to_owned(), words)
}

/// Adds the keys of `more` to `object`.
pub fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

pub fn prediction_data(prediction: &Prediction) -> Value {
    json!({
        "latency_ns": whole_nanos(prediction.seconds),
        "low_ns": prediction.interval.map(|(low, _)| whole_nanos(low)),
        "high_ns": prediction.interval.map(|(_, high)| whole_nanos(high)),
        "outside": prediction.outside,
    })
}

/// A control that shows the parameter as it was typed, so that a slip can be put right.
pub fn typed(params: &crate::protocol::Params, name: &str, label: &str, input: Input) -> Control {
    Control::new(name, label, params.get(name).unwrap_or_default(), input)
}

pub fn choices<V: ToString, L: ToString>(pairs: impl IntoIterator<Item = (V, L)>) -> Input {
    Input::Choice(pairs.into_iter().map(|(value, label)| (value.to_string(), label.to_string())).collect())
}
