//! The calculator's batch at each clock, and the energy that was measured.

use serde_json::{Value, json};

use super::calculator::{Calculator, setting_data};
use super::options::{CLOCK, GPUS};
use super::wording::{time, time_cell};
use crate::analysis::latency::energy::{self, AtClock};
use crate::analysis::latency::questions::{self, Setting};
use crate::analysis::latency::{Feature, Sample};
use crate::protocol::*;
use crate::units::format::{number, percent};

pub struct Clocks<'a> {
    calculator: &'a Calculator<'a>,
    settings: Vec<Setting>,
    measured: Vec<AtClock>,
}

fn by_clock(title: &str, y: Axis, series: Vec<Series>) -> Page {
    let mut page = Page::default();
    page.chart(title, Plot::Xy { x: Axis::new("Clock (MHz)", Unit::Count), y, series });
    page
}

impl<'a> Clocks<'a> {
    pub fn new(calculator: &'a Calculator<'a>, samples: &[Sample]) -> Self {
        let settings = questions::settings(calculator.model, &calculator.batch);
        Self { calculator, settings, measured: energy::by_clock(samples) }
    }

    fn cheapest(&self) -> Option<&Setting> {
        questions::cheapest(&self.settings, self.calculator.target)
    }

    fn advice(&self) -> String {
        let target = self.calculator.target.map(|target| time(target.seconds));
        let Some(best) = self.cheapest() else {
            return target.map_or_else(
                || "Set a latency target to find the slowest clock that meets it.".to_owned(),
                |target| format!("No measured clock runs this batch within {target}."),
            );
        };
        let (mhz, latency) = (number(best.mhz), time(best.prediction.seconds));
        let within = target.map_or(String::new(), |target| format!(" that meets {target}"));
        let Some(joules) = best.joules else {
            return format!(
                "The slowest clock{within} is {mhz} MHz, at {latency}. With power data, this would be the cheapest."
            );
        };
        let fastest = self
            .settings
            .iter()
            .rfind(|setting| setting.joules.is_some())
            .filter(|fastest| fastest.mhz != best.mhz);
        let saving = fastest
            .and_then(|fastest| Some((1.0 - joules / fastest.joules?, fastest.mhz)))
            .filter(|(share, _)| *share > 0.0);
        let saving = saving.map_or(String::new(), |(share, mhz)| {
            format!(", {} less than at {} MHz", percent(share), number(mhz))
        });
        format!(
            "The cheapest clock{within} is {mhz} MHz: {latency} and {} J a batch{saving}.",
            number(joules)
        )
    }

    pub fn present(&self, page: &mut Page, gpus: usize) {
        if self.calculator.model.varies(Feature::Frequency) {
            self.present_settings(page);
        }
        if !self.measured.is_empty() {
            self.present_measured(page);
        } else if !self.calculator.model.power.is_empty() && gpus > 0 {
            page.note("No row has times that the power log covers, so power is the log's mean at each clock, idle time included.");
        }
        if gpus > 1 {
            page.note(format!("Power is summed over the log's {gpus} GPUs. If some were idle, choose the others with `{GPUS}`."));
        }
    }

    fn present_settings(&self, page: &mut Page) {
        page.push(Block::Heading("This batch at each clock".to_owned()));
        page.push(Block::Text(self.advice()));
        let predictions: Vec<_> =
            self.settings.iter().map(|setting| (setting.mhz, setting.prediction.clone())).collect();
        let latency = self.calculator.latency_series(&predictions);
        let mut charts = vec![by_clock("Latency by clock", Axis::new("Latency", Unit::Time), latency)];
        let joules: Vec<_> =
            self.settings.iter().filter_map(|setting| Some((setting.mhz, setting.joules?))).collect();
        if !joules.is_empty() {
            let series = vec![Series::new("Predicted", Tone::Third, Mark::Line, joules)];
            charts.push(by_clock("Energy by clock", Axis::new("Joules", Unit::Number), series));
        }
        page.push(Block::Beside(charts));
        let cheapest = self.cheapest();
        let row = |setting: &Setting| {
            let Setting { mhz, prediction, joules, costs } = setting;
            let times = [
                Some(prediction.seconds),
                prediction.interval.map(|(_, high)| high),
                costs.prefill_token,
                costs.decode_token,
            ];
            let cells = [(*mhz).into()].into_iter().chain(times.map(time_cell)).chain([(*joules).into()]);
            let flag = (cheapest == Some(setting)).then_some(Tone::Good);
            Row { flag, ..Row::new(cells.collect()).linked(Link::set(CLOCK, mhz)) }
        };
        let columns = vec![
            Column::number("Clock (MHz)", Unit::Count),
            Column::number("Latency", Unit::Time).with_bar(),
            Column::number("At most", Unit::Time).help("The top of the 90% interval"),
            Column::number("Per prefill token", Unit::Time),
            Column::number("Per decode token", Unit::Time),
            Column::number("Energy (J)", Unit::Number)
                .help("The predicted latency at this clock's mean power"),
        ];
        page.table(without_empty_columns(
            "This batch by clock",
            columns,
            self.settings.iter().rev().map(row).collect(),
        ));
    }

    fn present_measured(&self, page: &mut Page) {
        page.push(Block::Heading("Measured energy".to_owned()));
        let chart = |title: &str, value: fn(&AtClock) -> Option<f64>| {
            let points = self.measured.iter().filter_map(|at| Some((at.mhz, value(at)?))).collect();
            by_clock(
                title,
                Axis::new("Joules", Unit::Number),
                vec![Series::new("Measured", Tone::Third, Mark::Points, points)],
            )
        };
        if self.measured.len() > 1 {
            let per_batch = chart("Energy per batch", |at| Some(at.joules_per_batch()));
            page.push(Block::Beside(vec![per_batch, chart("Energy per token", AtClock::joules_per_token)]));
        }
        let row = |at: &AtClock| {
            Row::new(vec![
                (at.mhz > 0.0).then_some(at.mhz).into(),
                at.batches.into(),
                time_cell(at.seconds / at.batches as f64),
                at.draw().watts.into(),
                at.joules_per_batch().into(),
                at.joules_per_token().into(),
            ])
        };
        let columns = vec![
            Column::number("Clock (MHz)", Unit::Count),
            Column::number("Batches", Unit::Count),
            Column::number("Mean latency", Unit::Time),
            Column::number("Power (W)", Unit::Number),
            Column::number("Per batch (J)", Unit::Number).with_bar(),
            Column::number("Per token (J)", Unit::Number).help("Of prefill tokens and decoded tokens"),
        ];
        page.table(without_empty_columns(
            "Measured energy by clock",
            columns,
            self.measured.iter().rev().map(row).collect(),
        ));
    }

    pub fn data(&self) -> Value {
        let measured = self.measured.iter().map(|at| {
            json!({
                "clock_mhz": (at.mhz > 0.0).then_some(at.mhz),
                "batches": at.batches,
                "watts": at.draw().watts,
                "joules_per_batch": at.joules_per_batch(),
                "joules_per_token": at.joules_per_token(),
            })
        });
        json!({
            "cheapest_clock": self.cheapest().map(setting_data),
            "clocks": self.settings.iter().map(setting_data).collect::<Value>(),
            "energy": measured.collect::<Value>(),
        })
    }
}

pub fn without_empty_columns(title: &str, columns: Vec<Column>, mut rows: Vec<Row>) -> Table {
    let is_used: Vec<bool> =
        (0..columns.len()).map(|at| rows.iter().any(|row| row.cells[at] != Cell::Empty)).collect();
    for row in &mut rows {
        let mut is_used = is_used.iter();
        row.cells.retain(|_| is_used.next() == Some(&true));
    }
    let columns = columns.into_iter().zip(is_used).filter_map(|(column, is_used)| is_used.then_some(column));
    Table::new(title, columns.collect(), rows)
}
