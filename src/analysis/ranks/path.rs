//! One critical path through all ranks, as recorded or after a change.
//!
//! A collective ends its transfer time after the last rank arrives, so going back, the path passes
//! there to that rank.

use std::cmp::Reverse;

use super::Job;
use super::skeleton::{Activity, Bone, JointId, Skeleton};
use crate::analysis::path::{Cause, Causes};
use crate::model::{IdVec, Map, Nanos, Span};

/// For each member, what multiplies the time of each of its activities.
pub struct Factors(pub Vec<Vec<f64>>);

impl Factors {
    pub fn unchanged(job: &Job) -> Self {
        Self(job.members.iter().map(|member| vec![1.0; member.digest.skeleton.activities.len()]).collect())
    }

    pub fn make_median(&mut self, job: &Job, member: usize) {
        self.0[member] = super::pace::Pace::of(job, member).factors;
    }

    pub fn scale<'a>(&mut self, job: &'a Job, factor: f64, mut chosen: impl FnMut(&'a Activity) -> bool) {
        for (factors, member) in self.0.iter_mut().zip(&job.members) {
            let activities = factors.iter_mut().zip(&member.digest.skeleton.activities);
            activities.filter(|(_, activity)| chosen(activity)).for_each(|(own, _)| *own *= factor);
        }
    }
}

/// A stretch of the path that stays on one rank, on the run's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Leg {
    pub member: usize,
    pub span: Span,
}

/// The time that one activity has on the path, over all ranks.
#[derive(Clone, Debug)]
pub struct Contribution {
    pub activity: Activity,
    pub time: Nanos,
    /// The member on which it has the most.
    pub member: usize,
}

#[derive(Clone, Debug, Default)]
pub struct CrossPath {
    pub window: Span,
    /// They tile the window.
    pub legs: Vec<Leg>,
    /// Adds up to the window.
    pub causes: Causes,
    pub by_member: Vec<Causes>,
    /// By falling time.
    pub contributions: Vec<Contribution>,
}

type Place = (usize, JointId);

/// What a joint comes after, and by how long.
struct Reason<'a> {
    from: Place,
    bone: Bone<'a>,
    length: Nanos,
}

pub struct Timing<'a> {
    job: &'a Job,
    factors: &'a Factors,
    times: Vec<IdVec<JointId, Nanos>>,
    /// For each joint at which a collective ends after its last arrival, the position of its match.
    ends: Vec<IdVec<JointId, Option<u32>>>,
    /// For each match, where the last rank arrives.
    last_arrivals: Vec<Option<Place>>,
}

impl<'a> Timing<'a> {
    pub fn new(job: &'a Job, factors: &'a Factors) -> Self {
        let skeletons = || job.members.iter().map(|member| &member.digest.skeleton);
        let recorded = |(skeleton, clock): (&Skeleton, &super::Clock)| {
            skeleton.joints().map(|joint| clock.shared(skeleton.time(joint))).collect()
        };
        let mut timing = Self {
            job,
            factors,
            times: skeletons().zip(&job.clocks).map(recorded).collect(),
            ends: skeletons().map(|skeleton| skeleton.joints().map(|_| None).collect()).collect(),
            last_arrivals: vec![None; job.matches.len()],
        };
        for (position, found) in job.matches.iter().enumerate() {
            for share in found.shares.iter().filter(|share| share.span.end > found.ready()) {
                timing.ends[share.member as usize][job.collective(share).end] = Some(position as u32);
            }
        }
        let joints = timing.times.iter().enumerate().flat_map(|(member, times)| {
            times.entries().map(move |(joint, &time)| (time, member as u32, joint))
        });
        let mut order: Vec<(Nanos, u32, JointId)> = joints.collect();
        order.sort_unstable();
        order.into_iter().for_each(|(_, member, joint)| timing.settle((member as usize, joint)));
        timing
    }

    fn time(&self, (member, joint): Place) -> Nanos {
        self.times[member][joint]
    }

    fn skeleton(&self, member: usize) -> &'a Skeleton {
        &self.job.members[member].digest.skeleton
    }

    fn settle(&mut self, place: Place) {
        if let Some(position) = self.ends[place.0][place.1].map(|position| position as usize)
            && self.last_arrivals[position].is_none()
        {
            let shares = self.job.matches[position].shares.iter().rev();
            let arrivals = shares.map(|share| (share.member as usize, self.job.collective(share).arrival));
            self.last_arrivals[position] = arrivals.max_by_key(|&arrival| self.time(arrival));
        }
        if let Some(reason) = self.reason(place) {
            self.times[place.0][place.1] = self.time(reason.from) + reason.length;
        }
    }

    /// Each piece of `bone` as its activity and its changed time.
    fn pieces(&self, member: usize, bone: Bone<'a>) -> impl Iterator<Item = (usize, Nanos)> + use<'a> {
        let factors = &self.factors.0[member];
        let changed =
            move |activity: usize, time: Nanos| (activity, Nanos::round(time.as_f64() * factors[activity]));
        bone.pieces.iter().map(move |piece| changed(piece.activity as usize, piece.time))
    }

    fn reason(&self, (member, joint): Place) -> Option<Reason<'a>> {
        let (skeleton, clock) = (self.skeleton(member), &self.job.clocks[member]);
        let (own_end, end) = (skeleton.time(joint), clock.shared(skeleton.time(joint)));
        if let Some(position) = self.ends[member][joint].map(|position| position as usize) {
            let bone = skeleton.bones_into(joint).next()?;
            let factor =
                bone.pieces.first().map_or(1.0, |piece| self.factors.0[member][piece.activity as usize]);
            let length = Nanos::round((end - self.job.matches[position].ready()).as_f64() * factor);
            return Some(Reason { from: self.last_arrivals[position]?, bone, length });
        }
        let reason = |bone: Bone<'a>| {
            let own_start = skeleton.time(bone.from);
            let drift = (end - clock.shared(own_start)) - (own_end - own_start);
            let work: Nanos = self.pieces(member, bone).map(|(_, time)| time).sum();
            let length = if work == Nanos::ZERO { work } else { (work + drift).max(Nanos::ZERO) };
            Reason { from: (member, bone.from), bone, length }
        };
        skeleton
            .bones_into(joint)
            .map(reason)
            .min_by_key(|reason| Reverse(self.time(reason.from) + reason.length))
    }

    /// Where the last rank ends. Ranks that nothing ties to the lowest count only if no others do.
    fn last(&self) -> Option<Place> {
        let is_tied = |member: usize| self.job.match_of[member].iter().any(Option::is_some);
        let ends =
            (0..self.times.len()).rev().filter_map(|member| Some((member, self.skeleton(member).last?)));
        ends.max_by_key(|&place| (is_tied(place.0), self.time(place)))
    }

    pub fn end(&self) -> Nanos {
        self.last().map(|place| self.time(place)).unwrap_or_default()
    }

    pub fn path(&self) -> CrossPath {
        let Some(mut place) = self.last() else { return CrossPath::default() };
        let mut spent: Vec<Vec<Nanos>> =
            self.factors.0.iter().map(|factors| vec![Nanos::ZERO; factors.len()]).collect();
        let mut legs = vec![Leg { member: place.0, span: Span::new(self.end(), self.end()) }];
        let mut extend = |member: usize, start: Nanos| match legs.last_mut() {
            Some(leg) if leg.member == member || leg.span.start == start => leg.span.start = start,
            Some(&mut Leg { span, .. }) => legs.push(Leg { member, span: Span::new(start, span.start) }),
            None => {}
        };
        while let Some(reason) = self.reason(place) {
            // The longest piece takes up the clock's drift, and a collective's gives up its waiting.
            let mut left = reason.length;
            let pieces: Vec<(usize, Nanos)> = self.pieces(place.0, reason.bone).collect();
            for (index, &(activity, time)) in pieces.iter().enumerate().rev() {
                let time = if index == 0 { left } else { time.min(left) };
                spent[place.0][activity] += time;
                left -= time;
            }
            extend(place.0, self.time(reason.from));
            place = reason.from;
        }
        let start = self.job.clocks[place.0]
            .shared(self.job.members[place.0].digest.span.start)
            .min(self.time(place));
        extend(place.0, start);
        legs.retain(|leg| leg.span.length() > Nanos::ZERO);
        legs.reverse();

        let mut path = CrossPath { window: Span::new(start, self.end()), legs, ..self.shares(&spent) };
        // What is left came before an operation whose launch the file lacks.
        let unexplained = path.window.length() - path.causes.total();
        path.causes[Cause::Unknown] += unexplained;
        path.by_member[place.0][Cause::Unknown] += unexplained;
        path
    }

    fn shares(&self, spent: &[Vec<Nanos>]) -> CrossPath {
        let mut path = CrossPath { by_member: vec![Causes::default(); spent.len()], ..CrossPath::default() };
        let mut by_name: Map<(&str, Cause), (usize, Nanos)> = Map::default();
        for (member, times) in spent.iter().enumerate() {
            let timed = self.skeleton(member).activities.iter().zip(times).filter(|(_, time)| time.0 > 0);
            for (activity, &time) in timed {
                path.causes[activity.cause] += time;
                path.by_member[member][activity.cause] += time;
                let (position, most) = by_name.entry((&activity.name, activity.cause)).or_insert_with(|| {
                    path.contributions.push(Contribution {
                        activity: activity.clone(),
                        time: Nanos::ZERO,
                        member,
                    });
                    (path.contributions.len() - 1, time)
                });
                let contribution = &mut path.contributions[*position];
                contribution.time += time;
                if time > *most {
                    (contribution.member, *most) = (member, time);
                }
            }
        }
        path.contributions.sort_by_key(|contribution| Reverse(contribution.time));
        path
    }
}
