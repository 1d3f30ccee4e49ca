//! The views that explain one run.

mod breakdown;
mod common;
mod copies;
mod counters;
mod findings;
mod graphs;
mod health;
mod host;
mod kernel_detail;
mod kernels;
mod launches;
mod sequences;
pub mod steps;
mod steps_chart;
#[cfg(test)]
mod tests;

use crate::engine::{Answer, Context, Opt, Outcome, Scope, View};

type Answerer = fn(&Context<'_>) -> Outcome<Answer>;

const fn command(name: &'static str, about: &'static str, answer: Answerer) -> View {
    View { about: Some(about), ..View::new(name, answer) }
}

const fn tab(title: &'static str, options: &'static [Opt], view: View) -> View {
    View { tab: Some(title), options, ..view }
}

pub const VIEWS: &[View] = &[
    tab("Findings", &[], command("findings", "What to fix, ranked by predicted gain", findings::answer)),
    View::new("highlights", findings::highlights),
    tab(
        "Steps",
        steps::OPTIONS,
        command("steps", "Each step's time by cause, with percentiles and outliers", steps::answer),
    ),
    tab(
        "Kernels",
        kernels::OPTIONS,
        command("kernels", "Kernel statistics, by name, class, operator, shape or range", kernels::answer),
    ),
    command("classes", "The rules that give kernels their classes", kernels::classes),
    tab(
        "Breakdown",
        &[],
        command("breakdown", "Each device's compute, communication, copies and idle time", breakdown::answer),
    ),
    tab(
        "Launches",
        launches::OPTIONS,
        command("launches", "Launch cost, latency and queue depth", launches::answer),
    ),
    command("graphs", "Each graph's replays, nodes and durations", graphs::answer),
    command("copies", "Copies and fills, with their bandwidth", copies::answer),
    command("counters", "Memory over time, and other counters", counters::answer),
    command("sequences", "Frequent kernel sequences that fusion or a graph would help", sequences::answer),
    tab("Host", host::OPTIONS, command("host", "Operators and Python frames as a tree", host::answer)),
    View {
        scope: Scope::Trace,
        ..tab(
            "Health",
            &[],
            command("health", "What is wrong with the capture, and how to avoid it", health::answer),
        )
    },
];
