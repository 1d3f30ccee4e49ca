//! How well a model predicted rows that it had not seen.

use serde::{Deserialize, Serialize};

use super::{Feature, Prediction, Sample};

/// An unseen row, and what was predicted for it.
#[derive(Clone, Debug)]
pub struct Trial {
    pub sample: Sample,
    pub prediction: Prediction,
    /// A training row has the very same batch, so this one tests only the noise between repeats.
    pub is_repeat: bool,
}

impl Trial {
    /// Relative to the measured latency, and above 0 where the prediction is too long.
    pub fn error(&self) -> f64 {
        self.prediction.seconds / self.sample.seconds - 1.0
    }

    fn is_covered(&self) -> bool {
        self.prediction.interval.is_some_and(|(low, high)| (low..=high).contains(&self.sample.seconds))
    }
}

/// Names are part of the command line's output and of the saved model: never change one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub test_rows: usize,
    pub mean_error: f64,
    pub within_3: f64,
    pub within_5: f64,
    pub within_10: f64,
    /// The mean error with its sign.
    pub bias: f64,
    /// The share of rows inside their interval.
    pub coverage: f64,
    /// The share of rows outside the training data.
    pub outside: f64,
    pub repeats: f64,
}

impl Score {
    pub fn of(trials: &[&Trial]) -> Option<Self> {
        let mean = |value: &dyn Fn(&Trial) -> f64| {
            trials.iter().map(|trial| value(trial)).sum::<f64>() / trials.len() as f64
        };
        let within = |limit: f64| mean(&|trial| f64::from(trial.error().abs() <= limit));
        (!trials.is_empty()).then(|| Self {
            test_rows: trials.len(),
            mean_error: mean(&|trial| trial.error().abs()),
            within_3: within(0.03),
            within_5: within(0.05),
            within_10: within(0.10),
            bias: mean(&Trial::error),
            coverage: mean(&|trial| f64::from(trial.is_covered())),
            outside: mean(&|trial| f64::from(!trial.prediction.outside.is_empty())),
            repeats: mean(&|trial| f64::from(trial.is_repeat)),
        })
    }
}

/// The rows whose value of one feature lies from `least` to `most`.
pub struct Stretch {
    pub least: f64,
    pub most: f64,
    pub score: Score,
}

/// At most `count` stretches of about as many rows each. Equal values stay together.
pub fn by_feature(trials: &[&Trial], feature: Feature, count: usize) -> Vec<Stretch> {
    let value = |trial: &Trial| trial.sample.shape[feature];
    let mut ordered = trials.to_vec();
    ordered.sort_by(|a, b| value(a).total_cmp(&value(b)));
    let (mut rest, mut stretches) = (&ordered[..], Vec::new());
    while let Some(first) = rest.first() {
        let most = value(rest[rest.len().div_ceil(count.saturating_sub(stretches.len()).max(1)) - 1]);
        let (taken, after) = rest.split_at(rest.partition_point(|trial| value(trial) <= most).max(1));
        stretches.extend(Score::of(taken).map(|score| Stretch { least: value(first), most, score }));
        rest = after;
    }
    stretches
}
