//! The timeline's questions and answers.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TimelineRequest {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TimelineReply {}
