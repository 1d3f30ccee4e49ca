//! Who kept the others waiting, in a sentence and a few figures.

use super::{Study, collectives};
use crate::analysis::names::{short_host_name, short_name};
use crate::analysis::ranks::straggler::{Finding, Suspect};
use crate::analysis::ranks::{Activity, list_of_ranks, pace};
use crate::model::Nanos;
use crate::protocol::{Block, Figure, Tone};
use crate::units::format::{count, counted, percent};

/// A difference in pace below this is not worth a sentence.
const NOTABLE: f64 = 1.02;

pub fn short(activity: &Activity) -> String {
    if activity.is_operation() { short_name(&activity.name) } else { short_host_name(&activity.name) }
}

/// The mean over the ranks that have a matched collective.
fn mean(study: &Study, time: fn(&super::Totals) -> Nanos) -> Nanos {
    let ranks = study.totals.iter().filter(|totals| totals.matched > 0).count();
    study.totals.iter().map(time).sum::<Nanos>() / ranks as i64
}

fn waiting_sentence(study: &Study) -> String {
    let (waiting, transfer) = (mean(study, |totals| totals.waiting), mean(study, |totals| totals.transfer));
    format!(
        "{} of the time in collectives is waiting for the last rank.",
        percent(waiting.share_of(waiting + transfer))
    )
}

fn cause_sentence(study: &Study, member: usize) -> String {
    let (pace, doing) = (pace::Pace::of(&study.job, member), pace::meanwhile(&study.job, member));
    let mut text = String::new();
    if let Some(most) = doing.first().filter(|most| most.time > most.usual) {
        let (name, more) = (short(most.activity), most.time - most.usual);
        text += &format!(" Meanwhile it was most of all in “{name}”, {more} longer than the median rank.");
    }
    if pace.gpu_ratio >= NOTABLE {
        text += &format!(" Its GPU work takes {} longer.", percent(pace.gpu_ratio - 1.0));
    }
    text
}

fn named(study: &Study, worst: Suspect, others: &[Suspect]) -> (String, String) {
    let (rank, totals) = (study.rank(worst.member), study.totals[worst.member]);
    let mut others: Vec<u32> = others.iter().map(|suspect| study.rank(suspect.member)).collect();
    others.sort_unstable();
    let (company, subject) = match others.len() {
        0 => (String::new(), "it"),
        1 => (format!(", with rank {} close behind", others[0]), "they"),
        _ => (format!(", with ranks {} close behind", list_of_ranks(others)), "they"),
    };
    let share = study.cost.share_of(study.path.window.length());
    let cost = match share >= 0.001 {
        true => format!(
            "as fast as the median rank, {subject} would save {} ({} of the run)",
            study.cost,
            percent(share)
        ),
        false => format!("it arrives {} later than the median rank in all", worst.lateness),
    };
    let detail = format!(
        "It is last at {} of {}.{} {}",
        count(totals.last),
        counted(totals.matched, "collective"),
        cause_sentence(study, worst.member),
        waiting_sentence(study),
    );
    (format!("Rank {rank} is the straggler{company}: {cost}."), detail)
}

fn without_matches(study: &Study) -> (String, String) {
    let members = &study.job.members;
    let (text, detail) = if members.len() == 1 {
        (
            "Only one rank is open, so there is none to compare it with.",
            "Open the other ranks of the same run too.",
        )
    } else if members.iter().all(|member| member.digest.collectives.is_empty()) {
        (
            "These ranks have no collectives, so none waits for another.",
            "If they communicate in kernels that Longpole does not know, give those the class `communication` with a rule.",
        )
    } else {
        (
            "No collective could be matched across these ranks.",
            "They may be in different groups, or have recorded different parts of the run, or be from different runs.",
        )
    };
    (text.to_owned(), detail.to_owned())
}

pub fn sentences(study: &Study) -> (String, String) {
    let (matched, waiting) =
        (counted(study.job.matches.len(), "matched collective"), waiting_sentence(study));
    match &study.finding {
        _ if study.job.matches.is_empty() => without_matches(study),
        Finding::Stragglers(suspects) => named(study, suspects[0], &suspects[1..]),
        Finding::StartedLate(suspect) => (
            format!(
                "No straggler: rank {} keeps arriving late, but {}.",
                study.rank(suspect.member),
                match pace::Pace::of(&study.job, suspect.member).is_unknown {
                    true => "its capture is too unlike the others' to show that it works slower",
                    false => "works no slower",
                }
            ),
            format!("Its host began behind the others, and no wait for the GPU brings them level. {waiting}"),
        ),
        Finding::Even => (
            format!("No straggler among {}.", counted(study.job.members.len(), "rank")),
            format!("Over {matched}, no rank is late more steadily than chance allows. {waiting}"),
        ),
        Finding::TooFewCollectives => (
            "Too few collectives to tell whether a rank straggles.".to_owned(),
            format!(
                "Some rank is always last, and {matched} cannot show a habit. Record more steps. {waiting}"
            ),
        ),
    }
}

pub fn block(study: &Study) -> Block {
    let (text, detail) = sentences(study);
    let tone = match study.finding {
        Finding::Stragglers(_) => Tone::Bad,
        Finding::Even => Tone::Good,
        _ => Tone::Neutral,
    };
    Block::Verdict { text, detail, tone }
}

pub fn figures(study: &Study) -> Block {
    let job = &study.job;
    let kernels: usize = job.members.iter().map(|member| member.digest.collectives.len()).sum();
    let unmatched = kernels - study.totals.iter().map(|totals| totals.matched).sum::<usize>();
    let by_time = job.matches.iter().filter(|found| !found.recorded).count();
    let mut how = match by_time {
        0 => "by group and number".to_owned(),
        _ if by_time == job.matches.len() => "inferred from timing".to_owned(),
        _ => format!("{} inferred from timing", count(by_time)),
    };
    if unmatched > 0 {
        how += &format!("; {} unmatched", counted(unmatched, "kernel"));
    }
    let longest =
        (0..job.matches.len()).rev().max_by_key(|&at| job.matches[at].longest_wait()).unwrap_or_default();
    let offsets = (0..job.members.len()).map(|member| job.clock_offset(member, job.middle()));
    let skew = offsets.clone().max().unwrap_or_default() - offsets.min().unwrap_or_default();
    Block::Figures(vec![
        Figure::new("Ranks", count(job.members.len())).detail(format!("clocks up to {skew} apart")),
        Figure::new("Matched collectives", count(job.matches.len())).detail(how),
        Figure::new("Waiting", mean(study, |totals| totals.waiting))
            .detail("on the mean rank; see the longest")
            .linked(collectives::link(longest)),
        Figure::new("Transfer", mean(study, |totals| totals.transfer))
            .detail("on the mean rank, once all had arrived"),
        Figure::new("Critical path", study.path.window.length())
            .detail(format!("changes rank {}", counted(study.path.legs.len().saturating_sub(1), "time"))),
    ])
}
