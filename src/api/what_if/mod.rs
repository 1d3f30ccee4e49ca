//! What a change would gain, before anyone makes it.

mod report;

use std::convert::Infallible;
use std::rc::Rc;

pub use report::{Contributor, Curve, Named, Opportunity, Report, StepRow};

use self::report::TokenRates;
use super::Evidence;
use crate::analysis::Run;
use crate::analysis::path::{self, Cause, Path, Who};
use crate::analysis::roofline::{ABOVE_LIMIT, Limits};
use crate::analysis::scenario::{self, Adjustment, AdjustmentError, Target};
use crate::analysis::steps::Steps;
use crate::analysis::what_if::{Change, Model, Prediction, Slack, StepChange};
use crate::analysis::window::{Selection, Window, WindowError};
use crate::model::{EventRef, Id, Nanos, Trace};

const MAX_CONTRIBUTORS: usize = 50;
/// More lines than this cannot be told apart.
const MAX_CURVES: usize = 4;
/// How many of the path's leaders are offered for scaling unasked.
const SUGGESTED: usize = 3;

#[derive(Clone, PartialEq)]
pub struct Options {
    pub window: Selection,
    pub adjustments: Vec<Adjustment>,
    pub limits: Rc<Limits>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Window(#[from] WindowError),
    #[error(transparent)]
    Adjustment(#[from] AdjustmentError),
}

impl super::Error for Error {
    fn is_usage(&self) -> bool {
        true
    }
}

/// The changes that the options mean, and what comes of them.
struct Scenario {
    changes: Vec<Change>,
    prediction: Rc<Prediction>,
}

/// What does not depend on the changes, and so is kept while a slider moves.
struct Baseline {
    leaders: Vec<Adjustment>,
    opportunities: Vec<scenario::Opportunity>,
    gain_at_limit: Option<Nanos>,
}

fn scenario(run: &Run, options: &Options) -> Result<Rc<Scenario>, Error> {
    run.latest(options.clone(), || {
        let model = Model::of(run, &*Window::select(run, &options.window)?);
        let changes =
            options.adjustments.iter().map(|adjustment| adjustment.change(run, &model, &options.limits));
        let changes: Vec<Change> = changes.collect::<Result<_, _>>()?;
        Ok(Scenario { prediction: Rc::new(Prediction::new(run, model, &changes)), changes })
    })
}

fn baseline(run: &Run, window: &Window, limits: &Limits) -> Baseline {
    let contributors = path::contributors(&run.trace, &Path::of(run, window));
    let model = Model::of(run, window);
    let at_limit = Adjustment::switch(Target::AtLimit).change(run, &model, limits).ok();
    Baseline {
        gain_at_limit: at_limit.map(|change| model.gain(run, &[change])),
        leaders: scenario::leading_adjustments(run, &contributors).take(SUGGESTED).collect(),
        opportunities: scenario::opportunities(run, &model, limits, &contributors),
    }
}

pub fn prediction(run: &Run, options: &Options) -> Result<Rc<Prediction>, Error> {
    Ok(scenario(run, options)?.prediction.clone())
}

pub fn slack(run: &Run, selection: &Selection) -> Result<Rc<Slack>, WindowError> {
    run.latest(selection.clone(), || Ok(Slack::new(Model::of(run, &*Window::select(run, selection)?))))
}

/// The suggested ones keep their places as their factors change, and the user's own follow.
fn scalable(leaders: &[Adjustment], asked: &[Adjustment]) -> Vec<Adjustment> {
    let mut all = leaders.to_vec();
    for adjustment in asked.iter().filter(|adjustment| adjustment.target.has_factor()) {
        match all.iter_mut().find(|known| known.has_same_subject(adjustment)) {
            Some(known) => known.factor = adjustment.factor,
            None => all.push(adjustment.clone()),
        }
    }
    all
}

/// One curve for each of `scalable` that was asked for, or for each of them if none was.
fn curves(
    run: &Run,
    model: &Model,
    options: &Options,
    changes: &[Change],
    scalable: &[Adjustment],
) -> Result<Vec<Curve>, Error> {
    let asked =
        |adjustment: &Adjustment| options.adjustments.iter().position(|own| own.has_same_subject(adjustment));
    let any_asked = scalable.iter().any(|adjustment| asked(adjustment).is_some());
    let shown =
        scalable.iter().enumerate().filter(|(_, adjustment)| asked(adjustment).is_some() == any_asked);
    let mut curves = Vec::new();
    for (position, adjustment) in shown.take(MAX_CURVES) {
        let mut changes = changes.to_vec();
        if !any_asked {
            changes.push(adjustment.change(run, model, &options.limits)?);
        }
        let gains = scenario::curve(run, model, &changes, asked(adjustment).unwrap_or(changes.len() - 1));
        let points = gains.into_iter().map(|(speed_up, gain)| (speed_up, gain.share_of(model.span.length())));
        curves.push(Curve { position, points: points.collect() });
    }
    Ok(curves)
}

/// Equal for options with the same curves. A lone factor is what its own curve varies, so a slider's
/// move keeps that curve.
fn curves_key(options: &Options) -> Options {
    let mut key = options.clone();
    let mut scaled = key.adjustments.iter_mut().filter(|adjustment| adjustment.target.has_factor());
    if let (Some(lone), None) = (scaled.next(), scaled.next()) {
        lone.factor = 1.0;
    }
    key
}

/// `None` unless every step's marker gives its tokens.
fn token_rates(steps: &Steps, changes: &[StepChange]) -> Option<TokenRates> {
    let tokens: u64 =
        changes.iter().map(|change| steps.list[change.step].batch.tokens).sum::<Option<u64>>()?;
    let before: Nanos = changes.iter().map(|change| change.before).sum();
    let after: Nanos = changes.iter().map(|change| change.after).sum();
    let rate = |time: Nanos| tokens as f64 * 1e9 / time.as_f64();
    (tokens > 0 && before.min(after) > Nanos::ZERO)
        .then(|| TokenRates { before: rate(before), after: rate(after) })
}

fn contributor(trace: &Trace, (who, path_ns, example): (Who, Nanos, EventRef)) -> Contributor {
    let (name, example) = match example {
        EventRef::Op(op) => (trace[op].name, Evidence::of_op(trace, op)),
        EventRef::Host(event) => (trace[event].name, Evidence::of_event(trace, event)),
    };
    Contributor { name: trace[name].to_owned(), path_ns, is_op: matches!(who, Who::Op(_)), example }
}

fn step_row(steps: &Steps, change: &StepChange) -> StepRow {
    let label = steps.list[change.step].label.clone();
    StepRow { step: change.step.index(), before_ns: change.before, after_ns: change.after, label }
}

/// Whether a change takes some kernels, together, below the time that the hardware needs for them.
fn passes_limit(trace: &Trace, limits: &Limits, change: &Change) -> bool {
    let Change::Ops(ops, factor) = change else { return false };
    let known = ops
        .iter()
        .filter_map(|&op| Some((trace[op].duration().as_f64(), f64::from(limits.headroom(op)?.factor))));
    known.map(|(time, least)| time * (least - factor * ABOVE_LIMIT)).sum::<f64>() > 0.0
}

pub fn what_if(run: &Run, options: &Options) -> Result<Report, Error> {
    let (trace, window, scenario) =
        (&run.trace, Window::select(run, &options.window)?, scenario(run, options)?);
    let Ok(baseline) = run.latest((options.window.clone(), options.limits.clone()), || {
        Ok::<_, Infallible>(baseline(run, &window, &options.limits))
    });
    let (prediction, steps) = (&scenario.prediction, run.get::<Steps>());
    let (changes, scalable) =
        (prediction.steps(run, &window), scalable(&baseline.leaders, &options.adjustments));
    let contributors = prediction.contributors(trace).into_iter().take(MAX_CONTRIBUTORS);
    let changed = options.adjustments.iter().filter(|adjustment| adjustment.factor != 1.0);
    let curves = run.latest(curves_key(options), || {
        curves(run, &Model::of(run, &window), options, &scenario.changes, &scalable)
    })?;
    Ok(Report {
        window: window.label.clone(),
        gain_at_limit_ns: baseline.gain_at_limit,
        passes_limit: scenario.changes.iter().any(|change| passes_limit(trace, &options.limits, change)),
        before_ns: prediction.before(),
        after_ns: prediction.after(),
        gain_ns: prediction.before() - prediction.after(),
        causes: prediction.path.causes,
        inferred_ns: prediction.path.inferred,
        unknown_ns: prediction.path.causes[Cause::Unknown],
        tokens_per_second: token_rates(&steps, &changes),
        steps: changes.iter().map(|change| step_row(&steps, change)).collect(),
        contributors: contributors.map(|found| contributor(trace, found)).collect(),
        opportunities: baseline.opportunities.iter().map(|found| Opportunity::new(trace, found)).collect(),
        recorded_causes: Path::of(run, &window).causes,
        inferred_edges: prediction.inferred_edges(trace),
        changed: changed.map(|adjustment| Named::new(trace, adjustment)).collect(),
        curves: curves.to_vec(),
        scalable: scalable.iter().map(|adjustment| Named::new(trace, adjustment)).collect(),
    })
}
