//! Keeps the steps of one batch shape, after a warm-up.

use std::collections::BTreeSet;

use super::{StepId, Steps};
use crate::model::{Map, ProcessId};
use crate::protocol::Params;
use crate::units::format::counted;

const SHAPES_NAMED: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StepFilter {
    pub context: Option<u64>,
    pub generation: Option<u64>,
    /// How many of each process's matching steps to leave out.
    pub warm_up: Option<u64>,
}

impl StepFilter {
    pub const CONTEXT: &str = "context-requests";
    pub const GENERATION: &str = "generation-requests";
    pub const WARM_UP: &str = "warm-up";

    pub fn chosen(params: &Params) -> Result<Self, String> {
        let number = |name: &str| {
            let parse = |text: &str| {
                text.trim()
                    .parse()
                    .map_err(|_| format!("`{name}` takes a whole number from 0, not `{text}`."))
            };
            params.get(name).map(parse).transpose()
        };
        Ok(Self {
            context: number(Self::CONTEXT)?,
            generation: number(Self::GENERATION)?,
            warm_up: number(Self::WARM_UP)?,
        })
    }

    /// Those of `among` that pass, or, if it removes them all, a message that says what there is.
    pub fn apply(
        self,
        steps: &Steps,
        among: impl Iterator<Item = StepId> + Clone,
    ) -> Result<Vec<StepId>, String> {
        let matches = |id: &StepId| {
            let batch = steps.list[*id].batch;
            [(self.context, batch.context), (self.generation, batch.generation)]
                .iter()
                .all(|(wanted, load)| wanted.is_none() || *wanted == load.requests)
        };
        let mut seen: Map<ProcessId, u64> = Map::default();
        let is_warm = |id: &StepId| {
            let seen = seen.entry(steps.list[*id].process).or_default();
            *seen += 1;
            *seen > self.warm_up.unwrap_or(0)
        };
        let kept: Vec<StepId> = among.clone().filter(matches).filter(is_warm).collect();
        if !kept.is_empty() || among.clone().next().is_none() {
            return Ok(kept);
        }
        Err(match seen.into_values().max() {
            Some(most) => format!(
                "That warm-up leaves no step: there are only {}.",
                counted(most as usize, "such step")
            ),
            None => what_there_is(steps, among),
        })
    }
}

fn what_there_is(steps: &Steps, among: impl Iterator<Item = StepId>) -> String {
    let batches = among.map(|id| steps.list[id].batch);
    let shapes: BTreeSet<(u64, u64)> =
        batches.filter_map(|batch| batch.context.requests.zip(batch.generation.requests)).collect();
    if shapes.is_empty() {
        return "These steps do not say how many requests they ran, so they cannot be filtered by that."
            .to_owned();
    }
    let named: Vec<String> = shapes
        .iter()
        .take(SHAPES_NAMED)
        .map(|(context, generation)| format!("{context} and {generation}"))
        .collect();
    let more = if shapes.len() > SHAPES_NAMED { "; and more" } else { "" };
    format!(
        "No step has those numbers of context and generation requests. Steps have {}{more}.",
        named.join("; ")
    )
}
