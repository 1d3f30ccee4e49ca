//! Instants that remember what led to them, and so the true critical path.

use crate::units::{Nanos, Span};

/// What a stretch of time went on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spent {
    Host,
    Launch,
    Gap,
    /// An operation, by its position among those launched.
    Running(usize),
}

/// Orders by time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub time: Nanos,
    /// Its place in the history. The beginning has none.
    entry: Option<usize>,
}

/// For each moment, the one that it followed, and how the time between was spent.
#[derive(Default)]
pub struct History(Vec<(Moment, Spent)>);

impl History {
    pub fn after(&mut self, earlier: Moment, delay: Nanos, spent: Spent) -> Moment {
        self.0.push((earlier, spent));
        Moment { time: earlier.time + delay, entry: Some(self.0.len() - 1) }
    }

    /// The chain that led to `end`, from `start` on, latest first.
    pub fn path(&self, start: Nanos, end: Moment) -> Vec<(Span, Spent)> {
        let (mut path, mut moment) = (Vec::new(), end);
        while let Some(entry) = moment.entry.filter(|_| moment.time > start) {
            let (earlier, spent) = self.0[entry];
            path.push((Span::new(earlier.time.max(start), moment.time), spent));
            moment = earlier;
        }
        path
    }
}
