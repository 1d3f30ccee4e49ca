//! A prediction, as `what-if` reports it.

use serde::Serialize;

use crate::analysis::path::Causes;
use crate::analysis::scenario::{self, Adjustment};
use crate::api::Evidence;
use crate::model::{Nanos, Trace};

#[derive(Serialize)]
pub struct Report {
    pub window: String,
    /// The gain from running every kernel whose work is known at its limit, with no other change.
    pub gain_at_limit_ns: Option<Nanos>,
    /// A change makes kernels faster than the hardware allows for the same work.
    pub passes_limit: bool,
    pub before_ns: Nanos,
    pub after_ns: Nanos,
    pub gain_ns: Nanos,
    /// Of the predicted path, as are the next two and `contributors`.
    pub causes: Causes,
    pub inferred_ns: Nanos,
    pub unknown_ns: Nanos,
    pub tokens_per_second: Option<TokenRates>,
    pub steps: Vec<StepRow>,
    pub contributors: Vec<Contributor>,
    pub opportunities: Vec<Opportunity>,
    #[serde(skip)]
    pub recorded_causes: Causes,
    /// How many of the predicted path's edges are inferred, and how many it has.
    #[serde(skip)]
    pub inferred_edges: (usize, usize),
    /// The adjustments that change anything.
    #[serde(skip)]
    pub changed: Vec<Named>,
    /// The adjustments with a factor, suggested or asked for.
    #[serde(skip)]
    pub scalable: Vec<Named>,
    #[serde(skip)]
    pub curves: Vec<Curve>,
}

impl Report {
    /// The time of all its steps, before and after.
    pub fn step_totals(&self) -> (Nanos, Nanos) {
        (
            self.steps.iter().map(|step| step.before_ns).sum(),
            self.steps.iter().map(|step| step.after_ns).sum(),
        )
    }
}

#[derive(Serialize)]
pub struct TokenRates {
    pub before: f64,
    pub after: f64,
}

#[derive(Serialize)]
pub struct StepRow {
    pub step: usize,
    pub before_ns: Nanos,
    pub after_ns: Nanos,
    #[serde(skip)]
    pub label: String,
}

#[derive(Serialize)]
pub struct Contributor {
    pub name: String,
    pub path_ns: Nanos,
    #[serde(skip)]
    pub is_op: bool,
    #[serde(skip)]
    pub example: Evidence,
}

/// An adjustment, with what it changes in words.
pub struct Named {
    pub adjustment: Adjustment,
    pub label: String,
}

impl Named {
    pub fn new(trace: &Trace, adjustment: &Adjustment) -> Self {
        Self { adjustment: adjustment.clone(), label: adjustment.label(trace) }
    }
}

/// The share of the window that is saved at each speed-up.
#[derive(Clone)]
pub struct Curve {
    /// In [`Report::scalable`].
    pub position: usize,
    pub points: Vec<(f64, f64)>,
}

#[derive(Serialize)]
pub struct Opportunity {
    pub name: String,
    pub option: &'static str,
    pub subject: String,
    pub own_ns: Option<Nanos>,
    pub gain_halved_ns: Option<Nanos>,
    pub gain_free_ns: Nanos,
    #[serde(skip)]
    pub change: Named,
}

impl Opportunity {
    pub fn new(trace: &Trace, found: &scenario::Opportunity) -> Self {
        let change = Named::new(trace, &found.adjustment);
        Self {
            name: found.adjustment.exact_name().unwrap_or_else(|| change.label.clone()),
            option: found.adjustment.target.option(),
            subject: found.adjustment.subject.clone(),
            own_ns: found.time,
            gain_halved_ns: found.halved,
            gain_free_ns: found.free,
            change,
        }
    }
}
