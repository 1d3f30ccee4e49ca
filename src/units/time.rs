use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use serde::{Deserialize, Serialize};

/// Whole nanoseconds: a duration, or an instant counted from the trace's origin.
///
/// Arithmetic saturates, so no value in a file can overflow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Nanos(pub i64);

impl Nanos {
    pub const ZERO: Self = Self(0);
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);

    pub const fn micros(count: i64) -> Self {
        Self(count * 1_000)
    }

    pub const fn millis(count: i64) -> Self {
        Self(count * 1_000_000)
    }

    pub const fn seconds(count: i64) -> Self {
        Self(count * 1_000_000_000)
    }

    /// The nearest whole nanosecond.
    pub fn round(nanoseconds: f64) -> Self {
        Self(nanoseconds.round() as i64)
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64
    }

    pub fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    /// This duration as a fraction of `whole`; zero when `whole` is.
    pub fn share_of(self, whole: Self) -> f64 {
        if whole.0 == 0 { 0.0 } else { self.as_f64() / whole.as_f64() }
    }
}

impl Add for Nanos {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Nanos {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Neg for Nanos {
    type Output = Self;
    fn neg(self) -> Self {
        Self(self.0.saturating_neg())
    }
}

impl Mul<i64> for Nanos {
    type Output = Self;
    fn mul(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Div<i64> for Nanos {
    type Output = Self;
    /// Zero when `count` is: the mean of nothing.
    fn div(self, count: i64) -> Self {
        Self(self.0.checked_div(count).unwrap_or(0))
    }
}

impl AddAssign for Nanos {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Nanos {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Nanos {
    fn sum<I: Iterator<Item = Self>>(values: I) -> Self {
        values.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Nanos {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&super::format::duration(self.as_f64()))
    }
}

/// The time from `start` up to `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    pub start: Nanos,
    pub end: Nanos,
}

impl Span {
    pub const fn new(start: Nanos, end: Nanos) -> Self {
        Self { start, end }
    }

    /// Reads `START..END`, in nanoseconds, as [`Span::to_param`] writes it.
    pub fn parse(text: &str) -> Option<Self> {
        let (start, end) = text.split_once("..")?;
        let span = Self::new(Nanos(start.trim().parse().ok()?), Nanos(end.trim().parse().ok()?));
        (span.start < span.end).then_some(span)
    }

    pub fn to_param(self) -> String {
        format!("{}..{}", self.start.0, self.end.0)
    }

    pub fn length(self) -> Nanos {
        self.end - self.start
    }

    pub fn contains(self, time: Nanos) -> bool {
        self.start <= time && time < self.end
    }

    pub fn encloses(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// The time in both spans, if there is any.
    pub fn overlap(self, other: Self) -> Option<Self> {
        let shared = Self::new(self.start.max(other.start), self.end.min(other.end));
        (shared.start < shared.end).then_some(shared)
    }

    /// The shortest span that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }
}
