//! One tooltip for every element with a `data-tip`, moved without drawing anything again.

use web_sys::{Element, Event, PointerEvent};

use super::dom::{self, Listener};

pub const ID: &str = "tooltip";
/// Pixels between the tooltip and both the pointer and the screen's edge.
const GAP: f64 = 12.0;

fn element() -> Option<Element> {
    dom::document().get_element_by_id(ID)
}

pub fn hide() {
    element().iter().for_each(|tooltip| tooltip.set_text_content(None));
}

pub fn show(mark: &Element, x: f64, y: f64) -> Option<()> {
    let (tooltip, screen) = (element()?, dom::document().document_element()?);
    tooltip.set_text_content(mark.get_attribute("data-tip").as_deref());
    let (width, height) = (f64::from(tooltip.client_width()), f64::from(tooltip.client_height()));
    let left = (x + GAP).min(f64::from(screen.client_width()) - width - GAP).max(0.0);
    let fits_below = y + height + 2.0 * GAP < f64::from(screen.client_height());
    let top = if fits_below { y + GAP } else { (y - GAP - height).max(0.0) };
    tooltip.set_attribute("style", &format!("translate:{left:.0}px {top:.0}px")).ok()
}

/// Shows tips under the pointer for as long as the listeners live.
pub fn follow_pointer() -> [Listener; 4] {
    let point = |event: PointerEvent| match dom::closest(&event, "[data-tip]") {
        Some(mark) => drop(show(&mark, event.client_x().into(), event.client_y().into())),
        None => hide(),
    };
    let window = dom::window();
    [
        Listener::new(&window, "pointermove", point),
        Listener::new(&window, "pointerdown", point),
        Listener::new(&window, "wheel", |_: Event| hide()),
        Listener::new(&window, "pointercancel", |_: Event| hide()),
    ]
}
