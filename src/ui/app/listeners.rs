//! What the page hears from the whole window.

use web_sys::{DragEvent, Event, KeyboardEvent};
use yew::html::Scope;

use super::{App, Message};
use crate::protocol::LoadOptions;
use crate::ui::dom::{self, Listener};
use crate::ui::{commands, files, theme, tooltip};

fn carries_files(event: &DragEvent) -> bool {
    event.data_transfer().is_some_and(|transfer| transfer.types().includes(&"Files".into(), 0))
}

fn on_drag(app: &Scope<App>, name: &'static str, handle: fn(&Scope<App>, &DragEvent)) -> Listener {
    let app = app.clone();
    Listener::new(&dom::window(), name, move |event: DragEvent| {
        if carries_files(&event) {
            event.prevent_default();
            handle(&app, &event);
        }
    })
}

pub fn listen(app: &Scope<App>) -> Vec<Listener> {
    let window = dom::window();
    let fragment_changed = app.callback(|_: Event| Message::FragmentChanged);
    let mut listeners = vec![
        Listener::new(&window, "keydown", |event: KeyboardEvent| commands::press(&event)),
        Listener::new(&window, "hashchange", move |event| fragment_changed.emit(event)),
        on_drag(app, "dragover", |app, _| app.send_message(Message::Dragging(true))),
        on_drag(app, "dragleave", |app, event| {
            app.send_message(Message::Dragging(event.related_target().is_some()))
        }),
        on_drag(app, "drop", |app, event| {
            app.send_message(Message::Dragging(false));
            if let Some(files) = event.data_transfer().as_ref().map(files::dropped) {
                app.send_future(async { Message::Open(files.await, LoadOptions::default()) });
            }
        }),
    ];
    listeners.extend(tooltip::follow_pointer());
    listeners.extend(theme::follow());
    listeners
}
