//! One batch: its latency, what each token costs, and how large it may grow.

use serde_json::{Value, json};

use super::options::{self, CAUTIOUS, CLOCK, DECODE, FOR_GROUP, NONE, PREFILL, TARGET};
use super::study::Study;
use super::wording::{self, choices, merged, nanos, prediction_data, time, typed};
use crate::analysis::latency::questions::{self, Growth, Largest, Setting, Target};
use crate::analysis::latency::{Batch, Feature, Lengths, Model, Prediction};
use crate::engine::{Context, Failure, Outcome};
use crate::protocol::*;
use crate::units::format::{count, number};

const POINTS: u32 = 96;

pub struct Calculator<'a> {
    pub model: &'a Model,
    pub batch: Batch,
    is_typical: bool,
    pub target: Option<Target>,
    pub setting: Setting,
    largest: Vec<(Growth, Option<Largest>)>,
}

/// From `512, 4x1024`: a request of 512 tokens, and four of 1,024.
fn lengths(context: &Context<'_>, name: &str) -> Outcome<Option<Lengths>> {
    let Some(text) = context.params.get(name) else { return Ok(None) };
    let spaced = text.to_lowercase().replace(['×', '*'], "x");
    let joined = spaced.split('x').map(str::trim).collect::<Vec<_>>().join("x");
    let part = |part: &str| {
        let (requests, length) = part.split_once('x').unwrap_or(("1", part));
        // `1,024` would be two requests, and is surely meant as one.
        let is_thousands =
            requests.len() > 1 && requests.starts_with('0') || length.len() > 1 && length.starts_with('0');
        requests.parse().ok().zip(length.parse().ok()).filter(|_| !is_thousands)
    };
    let parts = joined.split([',', ';', ' ', '+', '[', ']']).filter(|part| !part.is_empty() && *part != NONE);
    let parts: Option<Vec<(u32, u32)>> = parts.map(part).collect();
    let mut parts = parts.ok_or_else(|| {
        Failure::Usage(format!(
            "`{name}` reads like 512, 4x1024 (one request of 512 tokens and four of 1024), not `{text}`."
        ))
    })?;
    parts.retain(|&(requests, length)| requests > 0 && length > 0);
    Ok(Some(Lengths(parts)))
}

pub fn controls(context: &Context<'_>, study: &Study, model: Option<&Model>) -> Block {
    let (params, mut controls) = (context.params, Vec::new());
    if study.groups.len() > 1 || params.get(FOR_GROUP).is_some() {
        let names = study.groups.iter().map(|group| (&group.model.name, &group.model.name));
        controls.push(Control::new(
            FOR_GROUP,
            "Group",
            model.map_or("", |model| &model.name),
            choices(names),
        ));
    }
    let usual = model.map(|model| model.typical.clone()).unwrap_or_default();
    let is_typical = params.get(PREFILL).or(params.get(DECODE)).is_none();
    for (name, label, lengths) in [
        (PREFILL, "Prefills (requests x tokens)", &usual.prefill),
        (DECODE, "Decodes (requests x context)", &usual.decode),
    ] {
        let placeholder = if is_typical { wording::lengths(lengths) } else { NONE.to_owned() };
        controls.push(typed(params, name, label, Input::Text { placeholder }));
    }
    if usual.clock_mhz > 0.0 || params.get(CLOCK).is_some() {
        controls.push(typed(
            params,
            CLOCK,
            "Clock (MHz)",
            Input::Number { placeholder: format!("{:.0}", usual.clock_mhz) },
        ));
    }
    controls.push(typed(
        params,
        TARGET,
        "Latency target (ms)",
        Input::Number { placeholder: NONE.to_owned() },
    ));
    if params.get(TARGET).is_some() {
        controls.push(typed(params, CAUTIOUS, "Meet it with the whole interval", Input::Switch));
    }
    Block::Controls(controls)
}

impl<'a> Calculator<'a> {
    pub fn new(context: &Context<'_>, model: &'a Model) -> Outcome<Self> {
        let (prefill, decode) = (lengths(context, PREFILL)?, lengths(context, DECODE)?);
        let is_typical = prefill.is_none() && decode.is_none();
        let clock_mhz = options::positive(context, CLOCK)?.unwrap_or(model.typical.clock_mhz);
        let batch = match is_typical {
            true => Batch { clock_mhz, ..model.typical.clone() },
            false => {
                Batch { prefill: prefill.unwrap_or_default(), decode: decode.unwrap_or_default(), clock_mhz }
            }
        };
        if batch.prefill.0.is_empty() && batch.decode.0.is_empty() && !is_typical {
            return Err(Failure::Usage("The batch is empty. Give it a prefill or a decode.".to_owned()));
        }
        let is_cautious = context.params.is_on(CAUTIOUS);
        let target =
            options::positive(context, TARGET)?.map(|millis| Target { seconds: millis / 1e3, is_cautious });
        let search = |growth: Growth| Some((growth, questions::largest(model, &batch, growth, target?)));
        let largest = Growth::known_to(model).filter_map(search).collect();
        Ok(Self { model, is_typical, target, setting: questions::setting(model, &batch), largest, batch })
    }

    pub fn present(&self, page: &mut Page) {
        let (model, prediction) = (self.model, &self.setting.prediction);
        let clock = format!(" at {} MHz", number(self.batch.clock_mhz));
        page.push(Block::Text(format!(
            "A {}batch of {}{} takes {}.",
            if self.is_typical { "typical " } else { "" },
            wording::batch(model, &self.batch),
            if model.records(Feature::Frequency) { &clock } else { "" },
            time(prediction.seconds)
        )));
        page.push(Block::Figures(self.figures()));
        page.blocks.extend(self.outside(prediction).map(|text| Block::Note(text, Tone::Warning)));
        let unknown = [Feature::SumPrefillLen, Feature::SumDecodeLen, Feature::Frequency].into_iter();
        let unknown = unknown.filter(|&feature| !model.records(feature) && self.batch.shape()[feature] > 0.0);
        let unknown: Vec<&str> = unknown.map(Feature::label).collect();
        if !unknown.is_empty() && !self.is_typical {
            page.note(format!(
                "The rows do not give {}, so the prediction ignores that.",
                unknown.join(" or ")
            ));
        }
        let chart = |growth: Growth| {
            let mut page = Page::default();
            page.chart(&format!("Latency by {}", growth.feature().label()), self.growth_plot(growth));
            page
        };
        let charts: Vec<Page> = Growth::known_to(model).map(chart).collect();
        if charts.is_empty() {
            page.note("Every row has the same number of decodes and of prefill tokens, so the model cannot say what more would cost.");
        } else {
            page.push(Block::Beside(charts));
        }
    }

    fn outside(&self, prediction: &Prediction) -> Option<String> {
        let shape = self.batch.shape();
        let part = |&feature: &Feature| {
            let &(least, most) = self.model.ranges.get(&feature)?;
            Some(format!(
                "{} {}, where the rows have {}",
                feature.label(),
                number(shape[feature]),
                wording::range(least, most)
            ))
        };
        let parts: Vec<String> = prediction.outside.iter().filter_map(part).collect();
        (!parts.is_empty()).then(|| {
            format!("This batch is outside the data, so its interval may not hold: {}.", parts.join("; "))
        })
    }

    fn figures(&self) -> Vec<Figure> {
        let Setting { prediction, joules, costs, .. } = &self.setting;
        let mut figures =
            vec![Figure::new("Latency", time(prediction.seconds)).detail(wording::interval(prediction))];
        figures.extend(self.largest.iter().map(|(growth, largest)| {
            let label = format!("Most {} in target", growth.feature().label());
            let Some(Largest { size, prediction, is_open_ended }) = largest else {
                return Figure::new(&label, "None").detail("even one misses the target");
            };
            let outside = if prediction.outside.is_empty() { "" } else { ", outside the data" };
            Figure::new(&label, format!("{}{}", count(*size), if *is_open_ended { " or more" } else { "" }))
                .detail(format!("{}{outside}", time(prediction.seconds)))
        }));
        let per_token = [
            ("Per prefill token", costs.prefill_token, "one more in this batch"),
            ("Per decode token", costs.decode_token, "one more request, with its context"),
            ("Per context token", costs.context_token, "one more in a decode's context"),
        ];
        figures.extend(
            per_token
                .into_iter()
                .filter_map(|(label, cost, detail)| Some(Figure::new(label, time(cost?)).detail(detail))),
        );
        figures.extend(joules.map(|joules| {
            Figure::new("Energy", format!("{} J", number(joules))).detail("at this clock's mean power")
        }));
        figures
    }

    fn growth_plot(&self, growth: Growth) -> Plot {
        let (feature, model) = (growth.feature(), self.model);
        let largest = self
            .largest
            .iter()
            .filter(|(grown, _)| *grown == growth)
            .filter_map(|(_, largest)| largest.as_ref());
        let asked = self.batch.shape()[feature];
        let most = largest
            .map(|largest| f64::from(largest.size) * 1.1)
            .fold(model.most(feature).max(asked), f64::max);
        let mut sizes: Vec<u32> =
            (0..=POINTS).map(|at| ((most * f64::from(at) / f64::from(POINTS)) as u32).max(1)).collect();
        sizes.dedup();
        let predict =
            |size: u32| (f64::from(size), model.predict(&growth.apply(model, &self.batch, size).shape()));
        let mut series = self.latency_series(&sizes.into_iter().map(predict).collect::<Vec<_>>());
        let point = (asked, nanos(self.setting.prediction.seconds));
        series.push(Series::new("This batch", Tone::Second, Mark::Points, vec![point]));
        Plot::Xy {
            x: Axis::new(&wording::capitalised(feature.label()), Unit::Count),
            y: Axis::new("Latency", Unit::Time),
            series,
        }
    }

    /// The predictions as a line, with the top of their intervals and the target.
    pub fn latency_series(&self, predictions: &[(f64, Prediction)]) -> Vec<Series> {
        let line = predictions.iter().map(|(x, prediction)| (*x, nanos(prediction.seconds)));
        let top = predictions.iter().filter_map(|(x, prediction)| Some((*x, nanos(prediction.interval?.1))));
        let ends = predictions.first().into_iter().chain(predictions.last());
        let target = ends.filter_map(|(x, _)| Some((*x, nanos(self.target?.seconds))));
        let mut series = vec![
            Series::new("Predicted", Tone::First, Mark::Line, line.collect()),
            Series::new("Top of the interval", Tone::Neutral, Mark::Guide, top.collect()),
            Series::new("Target", Tone::Bad, Mark::Guide, target.collect()),
        ];
        series.retain(|series| !series.points.is_empty());
        series
    }

    pub fn data(&self) -> Value {
        let largest = self.largest.iter().map(|(growth, largest)| {
            let data = largest.as_ref().map(|largest| {
                merged(
                    json!({ "size": largest.size, "open_ended": largest.is_open_ended }),
                    prediction_data(&largest.prediction),
                )
            });
            (wording::feature_name(growth.feature()), json!(data))
        });
        let batch =
            json!({ "group": self.model.name, "prefill": self.batch.prefill, "decode": self.batch.decode });
        json!({ "prediction": merged(batch, setting_data(&self.setting)), "largest": largest.collect::<Value>() })
    }
}

pub fn setting_data(setting: &Setting) -> Value {
    let more = json!({
        "clock_mhz": (setting.mhz > 0.0).then_some(setting.mhz),
        "joules": setting.joules,
        "per_prefill_token_ns": setting.costs.prefill_token.map(nanos),
        "per_decode_token_ns": setting.costs.decode_token.map(nanos),
        "per_context_token_ns": setting.costs.context_token.map(nanos),
    });
    merged(prediction_data(&setting.prediction), more)
}
