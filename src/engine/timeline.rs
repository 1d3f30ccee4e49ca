//! Answers the timeline's questions.

use super::{Context, Outcome};
use crate::protocol::timeline::{TimelineReply, TimelineRequest};

pub fn answer(_context: &Context<'_>, request: TimelineRequest) -> Outcome<TimelineReply> {
    match request {}
}
