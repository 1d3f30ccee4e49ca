//! The view's parameters.

use super::input::mapping::Role;
use crate::engine::{Arity, Context, Failure, Opt, Outcome};

pub const TEST: &str = "test";
pub const HOLD_OUT: &str = "hold-out";
pub const GROUP_BY: &str = "group-by";
pub const LATENCY_UNIT: &str = "latency-unit";
pub const DECIMAL: &str = "decimal";
pub const GPUS: &str = "gpus";
pub const MIN_CLOCK: &str = "min-clock";
pub const MAX_CLOCK: &str = "max-clock";
pub const ERROR_BY: &str = "error-by";
pub const FOR_GROUP: &str = "for-group";
pub const PREFILL: &str = "prefill";
pub const DECODE: &str = "decode";
pub const CLOCK: &str = "clock";
pub const TARGET: &str = "target-ms";
pub const CAUTIOUS: &str = "cautious";
pub const SAVE_MODEL: &str = "save-model";
pub const SAVE_PLAN: &str = "save-plan";
pub const PLAN_SIZE: &str = "plan-size";
/// No option: it carries the unit guessed for the training rows over to the test rows.
pub const GUESSED_UNIT: &str = "guessed-unit";
/// As a column's name, no column.
pub const NONE: &str = "none";

pub const UNITS: [&str; 4] = ["s", "ms", "us", "ns"];
pub const MARKS: [&str; 2] = ["point", "comma"];
pub const HOLD_OUTS: [&str; 2] = ["seventh", "largest"];

const fn column(role: Role, help: &'static str) -> Opt {
    Opt::new(role.option().0, Arity::One("COLUMN"), help)
}

/// Those from [`TEST`] on decide the rows and the fit.
pub const OPTIONS: &[Opt] = &[
    Opt::new(PREFILL, Arity::One("LENGTHS"), "Predict a batch with these prefills, such as 512,2x1024"),
    Opt::new(DECODE, Arity::One("LENGTHS"), "Predict a batch with these decode contexts, such as 64x2048"),
    Opt::new(CLOCK, Arity::One("MHZ"), "The clock for that batch [default: the highest measured]"),
    Opt::new(TARGET, Arity::One("MS"), "Find the largest batch and the cheapest clock within this latency"),
    Opt::new(CAUTIOUS, Arity::Switch, "The top of the 90% interval must meet the target"),
    Opt::new(FOR_GROUP, Arity::One("NAME"), "Predict and plan for the group whose name has this text"),
    Opt::new(MIN_CLOCK, Arity::One("MHZ"), "Score only rows at this clock or above"),
    Opt::new(MAX_CLOCK, Arity::One("MHZ"), "Score only rows at this clock or below"),
    Opt::new(ERROR_BY, Arity::One("FEATURE"), "Break the error down by this feature, such as frequency"),
    Opt::new(SAVE_MODEL, Arity::Output("OUT.json"), "Write the model, to open in place of a table"),
    Opt::new(SAVE_PLAN, Arity::Output("OUT.json"), "Write the batches most worth measuring next"),
    Opt::new(PLAN_SIZE, Arity::One("N"), "How many batches to plan [default: 20]"),
    Opt::new(TEST, Arity::Document("TABLE"), "Score on this table or trace, and hold out no rows"),
    Opt::new(
        HOLD_OUT,
        Arity::One("seventh|largest"),
        "Hold out every 7th row, or the tenth with the most tokens",
    ),
    Opt::new(
        GROUP_BY,
        Arity::Many("COLUMNS"),
        "Fit a model for each value of these columns; also file, or none",
    ),
    column(Role::Latency, "The column with each batch's latency"),
    Opt::new(LATENCY_UNIT, Arity::One("s|ms|us|ns"), "Its unit, if its name does not say"),
    column(Role::Clock, "The column with the GPU's clock"),
    column(Role::PrefillRequests, "The column with the number of prefill requests"),
    column(Role::PrefillTokens, "The column with their tokens, summed"),
    column(Role::PrefillLength, "Or the column with the tokens of each"),
    column(Role::DecodeRequests, "The column with the number of decode requests"),
    column(Role::DecodeContext, "The column with their context lengths, summed"),
    column(Role::DecodeLength, "Or the column with the context length of each"),
    column(Role::Power, "The column with the batch's mean power, in watts"),
    column(Role::Energy, "Or the column with its energy, in joules"),
    Opt::new(DECIMAL, Arity::One("point|comma"), "The decimal mark, if a CSV leaves it in doubt"),
    Opt::new(GPUS, Arity::One("0,1"), "Count only these GPUs of a power log"),
];

pub fn deciding_the_fit() -> Vec<&'static str> {
    OPTIONS.iter().map(|option| option.name).skip_while(|&name| name != TEST).collect()
}

/// The position in `choices` of the parameter's value.
pub fn choice(context: &Context<'_>, name: &str, choices: &[&str]) -> Outcome<Option<usize>> {
    let find = |text: &str| {
        let position = choices.iter().position(|&choice| choice == text);
        position.ok_or_else(|| {
            Failure::Usage(format!("`{name}` takes one of {}, not `{text}`.", choices.join(", ")))
        })
    };
    context.params.get(name).map(find).transpose()
}

pub fn positive(context: &Context<'_>, name: &str) -> Outcome<Option<f64>> {
    let what = "a number above 0";
    match context.parse::<f64>(name, what)? {
        Some(number) if !(1e-9..1e12).contains(&number) => Err(Failure::Usage(format!(
            "`{name}` takes {what}, not `{}`.",
            context.params.get(name).unwrap_or_default()
        ))),
        number => Ok(number),
    }
}
