//! Sliders for factors, and fields for everything else.

use crate::analysis::Run;
use crate::analysis::path::Contributor;
use crate::analysis::what_if::{Lever, Wish, leading_wishes};
use crate::protocol::*;

/// How many of the path's leaders have a slider unasked.
const SUGGESTED: usize = 3;

/// The suggested ones keep their places as they move, and the user's own follow.
pub fn slider_wishes(run: &Run, wishes: &[Wish], contributors: &[Contributor]) -> Vec<Wish> {
    let mut sliders: Vec<Wish> = leading_wishes(run, contributors).take(SUGGESTED).collect();
    for wish in wishes.iter().filter(|wish| wish.lever.has_factor()) {
        match sliders.iter_mut().find(|slider| slider.is_about_the_same_as(wish)) {
            Some(slider) => slider.factor = wish.factor,
            None => sliders.push(wish.clone()),
        }
    }
    sliders
}

fn slider(run: &Run, params: &Params, wish: &Wish) -> Control {
    let (name, prefix) = (wish.lever.option(), format!("{}=", wish.subject));
    let (own, others): (Vec<&str>, Vec<&str>) =
        params.all(name).partition(|value| value.starts_with(&prefix));
    let without = others.into_iter().fold(Link::set(name, ""), |link, value| link.and(name, value));
    let input = Input::Slider {
        prefix,
        min: 0.0,
        max: wish.factor.ceil().max(2.0),
        step: 0.05,
        unit: Unit::Factor,
        remove: (!own.is_empty()).then_some(without),
    };
    // A label is short and plain, so a pattern stands by itself.
    let is_pattern =
        matches!(wish.lever, Lever::Kernels | Lever::Host | Lever::Range) && wish.exact_name().is_none();
    let label = if is_pattern { wish.subject.clone() } else { wish.label(&run.trace) };
    Control::new(name, &format!("Time of {label}"), wish.factor, input)
}

pub fn sliders(run: &Run, params: &Params, wishes: &[Wish]) -> Block {
    let mut controls: Vec<Control> = wishes.iter().map(|wish| slider(run, params, wish)).collect();
    let no_host = Lever::NoHost.option();
    controls.push(Control::new(
        no_host,
        "No host overhead",
        params.get(no_host).unwrap_or_default(),
        Input::Switch,
    ));
    if Lever::ALL.iter().any(|lever| params.get(lever.option()).is_some()) {
        let clear = Lever::ALL.iter().fold(Link::default(), |link, lever| link.and(lever.option(), ""));
        controls.push(Control::new("", "Undo all changes", "", Input::Button(clear)));
    }
    Block::Controls(controls)
}

pub fn editors(params: &Params) -> Block {
    let fields = [
        (Lever::Kernels, "Scale kernels", "gemm|cutlass=0.5"),
        (Lever::Class, "Scale a class", "communication=0"),
        (Lever::Range, "Scale a range's GPU work", "attention=0.8"),
        (Lever::Host, "Scale host code", "prepare_inputs=0.25"),
        (Lever::Remove, "Remove kernels", "elementwise"),
        (Lever::DropSync, "Drop syncs", "aten::item"),
    ];
    let editor = |(lever, label, example): (Lever, &str, &str)| {
        let value = params.all(lever.option()).collect::<Vec<_>>().join("\n");
        Control::new(lever.option(), label, value, Input::Lines { placeholder: example.to_owned() })
    };
    let column = |pair: &[Control]| Page::from(vec![Block::Controls(pair.to_vec())]);
    Block::Beside(fields.map(editor).chunks(2).map(column).collect())
}
