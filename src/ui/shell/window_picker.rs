//! Chooses the part of the run that every view looks at.

use yew::prelude::*;

use super::on_click;
use crate::protocol::{Block, Control, Input, Link, Params, Reply, key};
use crate::ui::ask::{Answered, Subject, use_answer};
use crate::ui::blocks::Field;
use crate::ui::commands::{self, Command, Group};
use crate::ui::place;
use crate::ui::services::Services;
use crate::ui::widgets::{Icon, text};
use crate::units::Span;

#[derive(PartialEq, Properties)]
pub struct WindowPickerProps {
    pub services: Services,
    /// The view that lists the choices; `None` until it is time to ask.
    pub subject: Option<Subject>,
    pub window: Params,
}

fn controls(answered: &Answered) -> &[Control] {
    match &answered.reply {
        Ok(Reply::Page(page)) => match page.blocks.first() {
            Some(Block::Controls(controls)) => controls,
            _ => &[],
        },
        _ => &[],
    }
}

fn field(props: &WindowPickerProps, control: &Control) -> Html {
    let mut control =
        Control { value: props.window.get(&control.name).unwrap_or_default().to_owned(), ..control.clone() };
    if let Input::Choice(choices) = &mut control.input {
        choices.insert(0, (String::new(), format!("{}…", control.label)));
    }
    let is_step = control.name == key::STEP;
    let turn =
        |icon: Icon, command: Command| is_step.then(|| icon.button(&command.hint(), on_click(command)));
    html! {
        <span class={classes!("window-choice", (!control.value.is_empty()).then_some("chosen"))}>
            {turn(Icon::PREVIOUS, Command::PreviousStep)}
            <Field services={props.services.clone()} {control} />
            {turn(Icon::NEXT, Command::NextStep)}
        </span>
    }
}

/// Where a command leads from `step`, when the menu lists `listed` steps. A long run has more.
fn destination(command: Command, step: Option<usize>, listed: usize) -> Option<Link> {
    let step = match (command, step) {
        (Command::WholeRun, _) => return Some(place::whole_run()),
        (Command::NextStep, None) => (listed > 0).then_some(0),
        (Command::NextStep, Some(step)) => step.checked_add(1).filter(|&next| next != listed),
        (_, step) => step.unwrap_or(listed).checked_sub(1),
    };
    Some(Link::set(key::STEP, step?))
}

#[component]
pub fn WindowPicker(props: &WindowPickerProps) -> Html {
    let answered = use_answer(&props.services.pool, props.subject.as_ref().map(Subject::page));
    let is_of_this_file = |answered: &&Answered| {
        props.subject.as_ref().is_some_and(|subject| subject.doc == answered.question.subject.doc)
    };
    let controls = answered.as_deref().filter(is_of_this_file).map_or(&[][..], controls);
    let listed = controls.iter().find_map(|control| match &control.input {
        Input::Choice(steps) if control.name == key::STEP => Some(steps.len()),
        _ => None,
    });
    let step = props.window.get(key::STEP).and_then(|step| step.parse().ok());
    let services = props.services.clone();
    use_effect_with((step, listed.unwrap_or(0)), move |&(step, listed)| {
        let handler = move |command| {
            destination(command, step, listed).into_iter().for_each(|link| services.follow(link))
        };
        let subscription = commands::subscribe(Group::Window, handler.into());
        || drop(subscription)
    });
    let is_busy = !answered.as_deref().as_ref().is_some_and(is_of_this_file);
    let span = props.window.get(key::SPAN).and_then(Span::parse);
    html! {
        <div class="window" role="group" aria-label="Window" aria-busy={is_busy.to_string()}>
            {text("span", "muted", "Window")}
            <button
                type="button"
                aria-pressed={(!place::has_window(&props.window)).to_string()}
                title={Command::WholeRun.hint()}
                onclick={on_click(Command::WholeRun)}
            >{"Whole run"}</button>
            {span.map(|span| text("span", "span", &format!("{} from {}", span.length(), span.start)))}
            <>{for controls.iter().map(|control| field(props, control))}</>
        </div>
    }
}
