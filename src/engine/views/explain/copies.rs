//! Copies and fills.

use serde_json::{Value, json};

use super::common::*;
use crate::analysis::explain::copies::{CopyGroup, copies};
use crate::analysis::explain::kernels::times_on_path;
use crate::engine::{Answer, Context, Outcome};
use crate::model::{Nanos, Trace};
use crate::protocol::*;
use crate::units::format::{counted, percent};

fn table(trace: &Trace, groups: &[CopyGroup]) -> Table {
    let mut columns = vec![
        Column::text("Kind"),
        count_column("Count"),
        Column::number("Bytes", Unit::Bytes),
        Column::number("Bandwidth", Unit::BytesPerSecond).help("All their bytes over all their time"),
        time_column("Total").with_bar(),
        time_column("On the path"),
    ];
    columns.extend(spread_columns());
    let rows = groups.iter().map(|group| {
        let times = &group.durations;
        let cells = [
            trace[group.name].into(),
            times.count().into(),
            group.bytes.into(),
            group.bandwidth.into(),
            times.total.into(),
            group.on_path.into(),
        ];
        Row::new(cells.into_iter().chain(spread_cells(times)).collect()).linked(op_link(trace, group.longest))
    });
    without_empty_columns("Copies and fills", columns, rows.collect())
}

pub fn answer(context: &Context<'_>) -> Outcome<Answer> {
    let (run, window, path) = (context.run()?, context.window()?, context.path()?);
    let trace = &run.trace;
    let groups = copies(trace, &window.ops, &times_on_path(trace, &path));
    let mut page = nothing(&window, "copies or fills", "");
    if let Some(top) = groups.first() {
        let total: Nanos = groups.iter().map(|group| group.durations.total).sum();
        let on_path: Nanos = groups.iter().map(|group| group.on_path).sum();
        let text = format!(
            "Copies and fills take {total}, and {} of the critical path.",
            percent(on_path.share_of(path.window.length()))
        );
        let rate = top
            .bandwidth
            .map(|rate| format!(" at {}", Unit::BytesPerSecond.format(rate)))
            .unwrap_or_default();
        let detail = format!(
            "Most goes to {}: {}{rate}.",
            &trace[top.name],
            counted(top.durations.count(), "operation")
        );
        page = Page::from(vec![verdict(text, detail, Tone::Memory)]);
        let bars = groups.iter().map(|group| {
            let parts = on_and_off_path("On the path", Tone::Memory, group.on_path, group.durations.total);
            bar(&trace[group.name], parts, op_link(trace, group.longest))
        });
        page.chart("Time by kind", time_bars(bars));
        page.table(table(trace, &groups));
    }
    Ok(Answer::new(context, page, || {
        let data = |group: &CopyGroup| {
            let bytes = group.bytes.map(|bytes| bytes as u64);
            let data = json!({ "name": &trace[group.name], "bytes": bytes, "bytes_per_second": group.bandwidth, "path_ns": group.on_path });
            with_spread(data, &group.durations)
        };
        json!({ "copies": groups.iter().map(data).collect::<Value>() })
    }))
}
