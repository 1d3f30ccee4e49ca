//! The layer view's page.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::{IN_STEP, INDICES, LAYER, TIMELINE, all_layers, choice, names, one_layer};
use crate::analysis::layers::Method;
use crate::api::layers::{Details, LayerRow, Report};
use crate::engine::Context;
use crate::engine::views::common::verdict;
use crate::model::Sort;
use crate::protocol::{Block, Control, Download, Input, Link, Page, Part, Plot, Tone, Unit};
use crate::units::format::{counted, duration, percent};

const MAX_CHOICES: usize = 500;
const MAX_NAMED: usize = 3;

fn outliers(layers: &[LayerRow]) -> String {
    let mut slow: Vec<&LayerRow> = layers.iter().filter(|layer| layer.outlier).collect();
    slow.order_by_key(|layer| Reverse(layer.median_ns - layer.median_of_kind));
    let Some(worst) = slow.first() else { return "none stands out".to_owned() };
    let excess = percent(worst.over_its_kind);
    let others: Vec<String> =
        slow.iter().skip(1).take(MAX_NAMED).map(|layer| layer.index.to_string()).collect();
    let also = match slow.len() - 1 {
        0 => String::new(),
        1 => format!(", and layer {} stands out too", others[0]),
        2..=MAX_NAMED => format!(", and layers {} stand out too", others.join(", ")),
        more => format!(", and {more} more stand out"),
    };
    format!("layer {} takes {excess} longer than its kind{also}", worst.index)
}

fn headline(report: &Report, details: &Details) -> Block {
    let basis = match details.typical_step {
        Some(_) => format!("{} ({})", counted(details.steps, "step"), details.shape.label()),
        None => "the window as a whole".to_owned(),
    };
    if report.layers.is_empty() {
        let detail = format!(
            "Neither ranges nor module frames give the model's layers in {basis}. {}",
            details.why_none.unwrap_or_default()
        );
        return verdict("No layers were found.", detail, Tone::Neutral);
    }
    let inside = details.inside.mean_ns;
    let kinds = report.layers.iter().map(|layer| layer.kind).collect::<BTreeSet<_>>().len();
    let kinds = if kinds > 1 { format!(" of {kinds} kinds") } else { String::new() };
    let (count, each) = (counted(report.layer_count, "layer"), duration(inside / report.layer_count as f64));
    let passes = match details.passes {
        _ if details.has_backward => " Each includes its backward pass.".to_owned(),
        1 => String::new(),
        times => format!(" A step runs through them {times} times."),
    };
    let confidence = if report.method == Method::Repetition {
        format!(" (confidence {})", percent(details.confidence))
    } else {
        String::new()
    };
    let share = percent(inside / (details.before.mean_ns + inside + details.after.mean_ns));
    verdict(
        format!("{count}{kinds}, {each} each on average; {}.", outliers(&report.layers)),
        format!(
            "They were {}{confidence}, and hold {share} of the kernel time in {basis}.{passes}",
            report.method.label()
        ),
        if report.layers.iter().any(|layer| layer.outlier) { Tone::Warning } else { Tone::Compute },
    )
}

fn controls(context: &Context<'_>, details: &Details) -> Vec<Control> {
    let labels = details
        .outline
        .shapes
        .iter()
        .map(|(shape, steps)| format!("{} ({})", shape.label(), counted(*steps, "step")));
    let batch = choice::menu(&choice::BATCH, "Steps", details.batch, labels);
    let rest = choice::controls(context, details.outline.processes, details.like_steps.len());
    batch.into_iter().chain(rest).chain(names::control(context).filter(|_| details.replays)).collect()
}

fn layer_controls(context: &Context<'_>, layers: &[LayerRow], steps: &[usize], open: u32) -> Vec<Control> {
    let layers = layers
        .iter()
        .map(|layer| (layer.index.to_string(), format!("{} · kind {}", layer.index, layer.kind)));
    let mut controls =
        vec![Control::new(LAYER.name, "Layer", open, Input::Choice(layers.take(MAX_CHOICES).collect()))];
    if steps.len() > 1 {
        let steps = steps.iter().take(MAX_CHOICES).map(|step| (step.to_string(), step.to_string()));
        let choices = [(String::new(), "Typical".to_owned())].into_iter().chain(steps);
        let chosen = context.params.get(IN_STEP.name).unwrap_or_default();
        controls.push(Control::new(IN_STEP.name, "In step", chosen, Input::Choice(choices.collect())));
    }
    let halved = Link::to("what-if").and("scale-layer", format!("{open}=0.5"));
    controls.push(Control::new("what-if", "What if it took half as long?", "", Input::Button(halved)));
    controls
}

fn write_layers(context: &Context<'_>, page: &mut Page, layers: &[LayerRow], details: &Details) {
    let Some(open) = &details.open_layer else { return };
    let parts = [
        ("Before the layers", details.before, Tone::Second),
        ("In the layers", details.inside, Tone::First),
        ("After the layers", details.after, Tone::Third),
    ];
    let parts = parts.into_iter().filter(|(_, work, _)| work.kernels > 0);
    let parts = parts.map(|(label, work, tone)| Part::new(label, work.mean_ns, tone)).collect();
    page.chart("Kernel time in a step", Plot::Split { unit: Unit::Time, parts });
    if let Some(heat) = &details.heat {
        page.chart("Kernel time by layer and step", all_layers::heat(layers, heat));
    }
    one_layer::write(open, page, layer_controls(context, layers, &details.like_steps, open.index));
    page.push(Block::Heading("Every layer".to_owned()));
    page.chart("Layers by class of kernel", all_layers::columns(layers));
    page.table(all_layers::table(layers));
}

pub fn page(context: &Context<'_>, report: &Report) -> Page {
    let Some(details) = &report.details else {
        return Page::from(vec![verdict("No layers.", "No GPU work was launched here.", Tone::Neutral)]);
    };
    let mut page = Page::from(vec![headline(report, details)]);
    page.blocks.extend(
        Some(controls(context, details)).filter(|controls| !controls.is_empty()).map(Block::Controls),
    );
    write_layers(context, &mut page, &report.layers, details);
    match &details.names {
            Some(named) => names::write(named, &mut page),
            None if details.has_name_sources && details.replays => page.push(Block::Note(
                "The other trace has neither captured launches nor eager steps, so it has no names to give.".to_owned(),
                Tone::Warning,
            )),
            None if details.has_name_sources => page.note("These steps replay no graph, so they need no names from another trace."),
            None if details.replays => page.note(
                "Graph replays record no operators or shapes. To carry them over, open a trace of the graphs' capture \
                 or of an eager run beside this one (--capture or --eager on the command line).",
            ),
            None => {}
        }
    let (indices, input) =
        (context.params.get(INDICES.name), Input::Text { placeholder: "all, or 5,6,7".to_owned() });
    page.push(Block::Controls(vec![Control::new(
        INDICES.name,
        "Layers to export",
        indices.unwrap_or_default(),
        input,
    )]));
    let label = "Timeline JSON for TensorRT-LLM".to_owned();
    page.push(Block::Downloads(vec![Download { file: TIMELINE.name.to_owned(), label, copy: false }]));
    page
}
