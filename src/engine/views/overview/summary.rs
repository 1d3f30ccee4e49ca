use serde_json::{Value, json};

use crate::analysis::Run;
use crate::analysis::health::{self, Health};
use crate::analysis::summary::Summary;
use crate::engine::{Answer, Context, Outcome};
use crate::protocol::{Block, Figure, Page, Tone};
use crate::units::format::{count, counted};

pub fn figures(summary: &Summary) -> Block {
    let linked = format!(
        "{} linked to a launch, {} more by inference",
        count(summary.linked_ops),
        count(summary.inferred_ops)
    );
    Block::Figures(vec![
        Figure::new("GPU operations", count(summary.gpu_ops)).detail(linked),
        Figure::new("Kernels", count(summary.kernels))
            .detail(format!("{} ns in all", count(summary.kernel_ns.0))),
        Figure::new("GPU busy", summary.busy_ns).detail(format!("{} ns", count(summary.busy_ns.0))),
        Figure::new("Graph launches", count(summary.graph_launches))
            .detail(counted(summary.graph_ops, "operation")),
        Figure::new("Marked steps", count(summary.marked_steps)),
    ])
}

fn data(name: &str, run: &Run) -> Value {
    let health = run.get::<Health>();
    let warnings = health.0.iter().map(|warning| {
        json!({ "code": warning.code.family(), "kind": warning.code, "count": warning.count, "message": health::message(warning), "examples": warning.examples })
    });
    let mut data =
        json!({ "file": name, "format": run.trace.metadata.format, "rank": run.trace.metadata.rank });
    if let (Some(data), Value::Object(figures)) = (data.as_object_mut(), json!(Summary::of(run))) {
        data.extend(figures);
    }
    data["warnings"] = warnings.collect();
    data
}

pub fn answer(context: &Context<'_>) -> Outcome<Answer> {
    let held = context.roster().iter().filter_map(|info| context.beside(info.id, context.params));
    let traces: Vec<(&str, &Run)> =
        held.filter_map(|other| Some((other.document.info.name.as_str(), other.run().ok()?))).collect();
    if traces.is_empty() {
        context.run()?;
    }
    let mut page = Page::default();
    for &(name, run) in &traces {
        page.push(Block::Heading(name.to_owned()));
        page.push(figures(&Summary::of(run)));
        page.blocks.extend(
            run.get::<Health>().0.iter().map(|warning| Block::Note(health::message(warning), Tone::Warning)),
        );
    }
    Ok(Answer::new(
        context,
        page,
        || json!({ "traces": traces.iter().map(|&(name, run)| data(name, run)).collect::<Value>() }),
    ))
}
