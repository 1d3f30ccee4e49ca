//! Several ranks of one run: their clocks, their collectives, who kept the others waiting, and the
//! critical path through them all. Everything here works from [`Digest`]s, never from whole traces.

mod clocks;
mod collective;
mod contract;
mod digest;
mod identity;
mod marks;
mod matching;
mod members;
pub mod pace;
mod pairing;
mod path;
mod periods;
mod skeleton;
pub mod straggler;
#[cfg(test)]
mod tests;

use std::rc::Rc;

pub use clocks::Clock;
pub use collective::{Kind, Operation};
pub use digest::{Collective, Digest, RankDigest, has_several_ranks};
pub use identity::{are_ranks, holds_ranks, rank_in_name};
pub use marks::spread;
pub use matching::{Match, Share};
pub use members::{Member, Problem, ProblemCode, RankSource, list_of_ranks};
pub use path::{CrossPath, Factors, Timing};
pub use periods::{Period, Periods};
pub use skeleton::Activity;

use crate::model::Nanos;
use marks::Marks;
use members::time_apart;

/// The ranks of one run, on one clock.
pub struct Job {
    /// By rank.
    pub members: Vec<Member>,
    pub clocks: Vec<Clock>,
    pub matches: Vec<Match>,
    /// For each collective of each member, its position in `matches`.
    pub match_of: Vec<Vec<Option<u32>>>,
    pub problems: Vec<Problem>,
}

impl Job {
    pub fn of(digests: &[Rc<RankDigest>]) -> Self {
        let mut problems = Vec::new();
        let mut job = Self::align(members::choose(digests, &mut problems));
        let strangers = job.strangers();
        if strangers.iter().any(Option::is_some) {
            let mut members = Vec::new();
            for (member, gap) in job.members.into_iter().zip(strangers) {
                let why = |gap| {
                    format!("it was recorded {gap} from the others, and shares no collective with them")
                };
                problems.extend(gap.map(|gap| Problem::different_run(&member.digest, &why(gap))));
                members.extend(gap.is_none().then_some(member));
            }
            job = Self::align(members);
        }
        problems.extend(members::missing(&job.members));
        problems.extend(job.clock_problems());
        Self { problems, ..job }
    }

    fn align(members: Vec<Member>) -> Self {
        let marks = Marks::of(&members);
        let clocks = clocks::align(&marks);
        let matches = matching::find(&marks, &clocks);
        let mut match_of: Vec<_> = marks.iter().map(|marks| vec![None; marks.in_order.len()]).collect();
        for (position, found) in matches.iter().enumerate() {
            for share in &found.shares {
                match_of[share.member as usize][share.collective as usize] = Some(position as u32);
            }
        }
        Self { members, clocks, matches, match_of, problems: Vec::new() }
    }

    /// For each member that neither time nor any collective ties to most others, how far off it lies.
    fn strangers(&self) -> Vec<Option<Nanos>> {
        let main = members::main_capture(self.members.iter().map(|member| &*member.digest));
        let gaps =
            || self.members.iter().map(|member| time_apart(member.digest.wall(), main)).zip(&self.clocks);
        let mut is_tied = vec![false; self.members.len()];
        gaps().for_each(|(gap, clock)| is_tied[clock.root] |= gap.is_none());
        gaps().map(|(gap, clock)| gap.filter(|_| !is_tied[clock.root])).collect()
    }

    fn clock_problems(&self) -> Vec<Problem> {
        let Some(lowest) = self.members.first() else { return Vec::new() };
        let problem = |code, chosen: &dyn Fn(&Member, &Clock) -> bool, text: &str| {
            let members =
                self.members.iter().zip(&self.clocks).filter(|(member, clock)| chosen(member, clock));
            let ranks: Vec<u32> = members.map(|(member, _)| member.rank).collect();
            let (count, noun) = (ranks.len(), if ranks.len() == 1 { "rank" } else { "ranks" });
            let message = text.replace("{ranks}", &format!("{noun} {}", list_of_ranks(ranks)));
            (count > 0).then(|| Problem {
                code,
                count,
                message: message.replace("{lowest}", &lowest.rank.to_string()),
            })
        };
        let assumed = problem(
            ProblemCode::ClockAssumed,
            &|_, clock| clock.uncertainty.is_none(),
            "No collective ties {ranks} to rank {lowest}, so their clocks are taken to agree.",
        );
        let far = problem(
            ProblemCode::ClockFar,
            &|member, clock| {
                clock.uncertainty.is_some()
                    && time_apart(member.digest.wall(), lowest.digest.wall()).is_some()
            },
            "By the clocks, {ranks} and rank {lowest} were not recorded together, though their collectives \
             match. Either a clock is far out, or the files are from different runs.",
        );
        assumed.into_iter().chain(far).collect()
    }

    pub fn collective(&self, share: &Share) -> &Collective {
        &self.members[share.member as usize].digest.collectives[share.collective as usize]
    }

    pub fn kind_of(&self, found: &Match) -> &Kind {
        self.members[found.last.member as usize].digest.kind_of(self.collective(&found.last))
    }

    /// The instant at which offsets are given: midway through the matched collectives.
    pub fn middle(&self) -> Nanos {
        let ends =
            self.matches.first().zip(self.matches.last()).map(|(first, last)| (first.ready(), last.ready()));
        ends.map(|(first, last)| first + (last - first) / 2).unwrap_or_default()
    }

    /// What a member's clock reads at the run's time `at`, less what the lowest rank's does.
    pub fn clock_offset(&self, member: usize, at: Nanos) -> Nanos {
        (self.members[member].digest.origin - self.members[0].digest.origin)
            + (self.clocks[member].own(at) - at)
    }
}
