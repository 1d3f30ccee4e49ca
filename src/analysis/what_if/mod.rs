//! Times the dependency graph again with changed durations.

mod delays;
mod model;
mod opportunities;
mod pace;
mod prediction;
mod slack;
#[cfg(test)]
mod tests;
mod wish;

pub use model::Model;
pub use opportunities::{Opportunity, curve, leading_wishes, opportunities};
pub use prediction::{Prediction, StepChange};
pub use slack::Slack;
pub use wish::{Lever, Wish, split_factor};

use crate::model::{HostId, OpId};

/// A factor multiplies durations: 0.5 is twice as fast. Factors on the same thing multiply.
#[derive(Clone, Debug)]
pub enum Change {
    Ops(Vec<OpId>, f64),
    /// The operations go, and with them their gaps and their launch calls.
    Remove(Vec<OpId>),
    /// All the host's time inside these events, waits for the GPU apart.
    Host(Vec<HostId>, f64),
    NoHost,
    /// The calls that are these events, or are inside them, no longer wait for the GPU.
    DropSyncs(Vec<HostId>),
}
