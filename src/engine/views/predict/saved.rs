//! The saved model. docs/predict.md describes it for those who evaluate it elsewhere.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::input::mapping::Role;
use super::options::{GROUP_BY, LATENCY_UNIT};
use super::study::Study;
use crate::analysis::latency::Model;
use crate::analysis::latency::score::Score;
use crate::import::recognise::{MODEL_FORMAT, without_byte_order_mark};
use crate::protocol::Params;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct Saved {
    format: String,
    version: u64,
    /// On rows that the fit had not seen.
    pub score: Option<Score>,
    /// The options that mapped the table's columns.
    pub columns: BTreeMap<String, String>,
    pub groups: Vec<Model>,
}

pub fn write(study: &Study, params: &Params) -> serde_json::Result<Vec<u8>> {
    let names = Role::ALL.into_iter().map(|role| role.option().0).chain([LATENCY_UNIT, GROUP_BY]);
    let given = names.filter(|name| params.get(name).is_some());
    serde_json::to_vec(&Saved {
        format: MODEL_FORMAT.to_owned(),
        version: VERSION,
        score: Score::of(&study.trials().collect::<Vec<_>>()).or(study.saved_score),
        columns: given
            .map(|name| (name.to_owned(), params.all(name).collect::<Vec<_>>().join(",")))
            .collect(),
        groups: study.groups.iter().map(|group| group.model.clone()).collect(),
    })
}

pub fn read(bytes: &[u8]) -> Result<Saved, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let bytes = without_byte_order_mark(bytes);
    let damaged =
        |cause: &dyn std::fmt::Display| format!("This saved model is damaged: {cause}. Save it again.");
    let Versioned { version } = serde_json::from_slice(bytes).map_err(|error| damaged(&error))?;
    if version > VERSION {
        return Err(format!(
            "This model has version {version}, and this Longpole reads up to {VERSION}. Use a newer Longpole."
        ));
    }
    let saved: Saved = serde_json::from_slice(bytes).map_err(|error| damaged(&error))?;
    match !saved.groups.is_empty() && saved.groups.iter().all(Model::is_sound) {
        true => Ok(saved),
        false => Err(damaged(&"its terms, trees or intervals cannot be evaluated")),
    }
}
