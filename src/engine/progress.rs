//! Lets a long answer say how far it has got.

use std::cell::Cell;

type Listener = fn(what: &str, fraction: f64);

thread_local! {
    static LISTENER: Cell<Option<Listener>> = const { Cell::new(None) };
}

#[cfg(target_arch = "wasm32")]
pub fn listen(listener: Listener) {
    LISTENER.set(Some(listener));
}

pub fn report(what: &str, fraction: f64) {
    if let Some(listener) = LISTENER.get() {
        listener(what, fraction);
    }
}
