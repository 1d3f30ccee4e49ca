//! What a change would gain, before anyone makes it.

mod controls;
mod gains;
mod outcome;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use serde_json::json;

use super::overview::path::causes_data;
use crate::analysis::path::{Cause, Contributor, contributors};
use crate::analysis::what_if::{Change, Lever, Model, Prediction, Slack, Wish};
use crate::engine::{Answer, Arity, Context, Failure, Opt, Outcome, View};
use crate::protocol::*;

const fn option(lever: Lever, value: &'static str, help: &'static str) -> Opt {
    Opt::new(lever.option(), Arity::Many(value), help)
}

const OPTIONS: &[Opt] = &[
    option(Lever::Kernels, "REGEX=FACTOR", "Multiply the duration of GPU operations whose name matches"),
    option(Lever::Class, "CLASS=FACTOR", "The same for a class, such as gemm, communication or memory"),
    option(Lever::Range, "REGEX=FACTOR", "The same for the operations launched in marked ranges that match"),
    option(Lever::Layer, "N=FACTOR", "The same for one of the model's layers, counted from 0"),
    option(
        Lever::Event,
        "EVENT=FACTOR",
        "The same for one event, as the page's address names it: g12 or h34",
    ),
    option(
        Lever::Host,
        "REGEX=FACTOR",
        "Multiply the host's time inside operators, frames or calls that match",
    ),
    option(Lever::Remove, "REGEX", "Remove the GPU operations whose name matches, and their launches"),
    option(
        Lever::DropSync,
        "REGEX",
        "Stop waiting in blocking calls that match, or are inside events that do",
    ),
    Opt::new(Lever::NoHost.option(), Arity::Switch, "Take away all host overhead, as a graph would"),
];

pub const VIEWS: &[View] = &[View {
    about: Some("Predict what a change would gain, and list the changes worth trying"),
    tab: Some("What if"),
    options: OPTIONS,
    suits: |context| context.run().is_ok_and(|run| !run.trace.ops.is_empty()),
    ..View::new("what-if", answer)
}];

const OF_WINDOW: [&str; 6] = [key::STEP, key::RANGE, key::START_ITER, key::STOP_ITER, key::SPAN, key::RULE];

/// The changes that the parameters ask for, and what comes of them.
struct Scenario {
    wishes: Vec<Wish>,
    changes: Vec<Change>,
    prediction: Rc<Prediction>,
}

impl Scenario {
    fn is_idle(&self) -> bool {
        self.wishes.iter().all(|wish| wish.factor == 1.0)
    }
}

fn scenario_keys() -> Vec<&'static str> {
    OF_WINDOW.into_iter().chain(Lever::ALL.map(Lever::option)).collect()
}

fn model(context: &Context<'_>) -> Outcome<Rc<Model>> {
    Ok(Model::of(context.run()?, &*context.window()?))
}

fn scenario(context: &Context<'_>) -> Outcome<Rc<Scenario>> {
    context.kept(&scenario_keys(), || {
        let (run, model) = (context.run()?, model(context)?);
        let wishes = Wish::all_in(context.params).map_err(Failure::Usage)?;
        let changes = wishes.iter().map(|wish| wish.change(run, &model).map_err(Failure::Usage));
        let changes: Vec<Change> = changes.collect::<Outcome<_>>()?;
        Ok(Scenario { prediction: Rc::new(Prediction::new(run, model, &changes)), wishes, changes })
    })
}

/// For the scenario and the window in the parameters.
pub fn prediction(context: &Context<'_>) -> Outcome<Rc<Prediction>> {
    Ok(scenario(context)?.prediction.clone())
}

pub fn slack(context: &Context<'_>) -> Outcome<Rc<Slack>> {
    context.kept(&OF_WINDOW, || Ok(Slack::new(model(context)?)))
}

fn recorded_contributors(context: &Context<'_>) -> Outcome<Rc<Vec<Contributor>>> {
    context.kept(&OF_WINDOW, || Ok(contributors(&context.run()?.trace, &*context.path()?)))
}

/// The predicted timeline under the recorded one.
fn timelines(context: &Context<'_>) -> Block {
    let source = |label, names: &[&str]| {
        TimelineSource::new(context.document.info.id, label, context.params.only(names))
    };
    let predicted = TimelineSource { predicted: true, ..source("Predicted", &scenario_keys()) };
    Block::Timeline(TimelineBlock { sources: vec![source("Recorded", &OF_WINDOW), predicted], span: None })
}

fn answer(context: &Context<'_>) -> Outcome<Answer> {
    let (run, window, recorded) = (context.run()?, context.window()?, context.path()?);
    let scenario = match scenario(context) {
        Err(failure @ Failure::Usage(_)) => {
            let page = Page::from(vec![
                Block::Note(failure.clone().into_message(), Tone::Bad),
                controls::editors(context.params),
            ]);
            return Ok(Answer { failure: Some(failure), ..Answer::new(context, page, Default::default) });
        }
        other => other?,
    };
    let (prediction, opportunities) = (&scenario.prediction, gains::opportunities(context)?);
    let outcome = outcome::Predicted::new(run, &window, &recorded, &scenario);
    let sliders = controls::slider_wishes(run, &scenario.wishes, &recorded_contributors(context)?);

    let mut page = Page::default();
    page.push(outcome.verdict(&opportunities));
    page.push(outcome.figures());
    page.push(controls::sliders(run, context.params, &sliders));
    let curves = gains::curves(context, &scenario, &sliders)?;
    page.push(Block::Beside(vec![curves, outcome.paths()]));
    page.push(outcome.caveat());
    if !scenario.is_idle() {
        page.push(timelines(context));
    }
    page.push(controls::editors(context.params));
    if !scenario.is_idle() {
        outcome.add_details(&mut page);
    }
    gains::add_opportunities(&mut page, run, &opportunities, prediction.before());

    Ok(Answer::new(context, page, || {
        json!({
            "window": window.label,
            "before_ns": prediction.before(),
            "after_ns": prediction.after(),
            "gain_ns": prediction.before() - prediction.after(),
            "causes": causes_data(&prediction.path.causes),
            "inferred_ns": prediction.path.inferred,
            "unknown_ns": prediction.path.causes[Cause::Unknown],
            "tokens_per_second": outcome.tokens_per_second().map(|(before, after)| json!({ "before": before, "after": after })),
            "steps": outcome.steps_data(),
            "contributors": outcome.contributors_data(),
            "opportunities": gains::opportunities_data(run, &opportunities),
        })
    }))
}
