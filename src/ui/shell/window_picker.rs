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

/// Carries out the window's commands, without waiting for the last one to be drawn.
#[derive(Default)]
struct Stepper {
    step: Option<usize>,
    /// How many steps there are. Commands wait until that is known.
    steps: Option<usize>,
    waiting: Vec<Command>,
}

impl Stepper {
    fn obey(&mut self, services: &Services) {
        let Some(steps) = self.steps else { return };
        for command in self.waiting.drain(..) {
            let next = match command {
                Command::NextStep => Some(self.step.map_or(0, |step| step.saturating_add(1))),
                Command::PreviousStep => self.step.unwrap_or(steps).min(steps).checked_sub(1),
                _ => None,
            };
            if command == Command::WholeRun {
                self.step = None;
                services.follow(place::whole_run());
            } else if let Some(next) = next.filter(|&next| next < steps) {
                self.step = Some(next);
                services.follow(Link::set(key::STEP, next));
            }
        }
    }
}

/// The menu may leave steps out, but ends with the last.
fn step_count(controls: &[Control]) -> usize {
    let last = controls.iter().find_map(|control| match &control.input {
        Input::Choice(steps) if control.name == key::STEP => steps.last()?.0.parse::<usize>().ok(),
        _ => None,
    });
    last.map_or(0, |last| last + 1)
}

#[component]
pub fn WindowPicker(props: &WindowPickerProps) -> Html {
    let answered = use_answer(&props.services.pool, props.subject.as_ref().map(Subject::page));
    let is_of_this_file = |answered: &&Answered| {
        props.subject.as_ref().is_some_and(|subject| subject.doc == answered.question.subject.doc)
    };
    let controls = answered.as_deref().filter(is_of_this_file).map_or(&[][..], controls);
    let is_busy = !answered.as_deref().as_ref().is_some_and(is_of_this_file);
    let stepper = use_mut_ref(Stepper::default);
    use_memo((), |()| {
        let (stepper, services) = (stepper.clone(), props.services.clone());
        let handler = move |command| {
            stepper.borrow_mut().waiting.push(command);
            stepper.borrow_mut().obey(&services);
        };
        commands::subscribe(Group::Window, handler.into())
    });
    let mut stepper = stepper.borrow_mut();
    stepper.step = props.window.get(key::STEP).and_then(|step| step.parse().ok());
    stepper.steps = (!is_busy).then(|| step_count(controls));
    stepper.obey(&props.services);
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
            <>{span.map(|span| text("span", "span", &format!("{} from {}", span.length(), span.start)))}</>
            <>{for controls.iter().map(|control| field(props, control))}</>
        </div>
    }
}
