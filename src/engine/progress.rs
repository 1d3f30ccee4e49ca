//! Lets a long answer say how far it has got.

use std::cell::Cell;

thread_local! {
    static LISTENER: Cell<Option<fn(&str, f64)>> = const { Cell::new(None) };
}

#[cfg(target_arch = "wasm32")]
pub fn listen(listener: fn(&str, f64)) {
    LISTENER.set(Some(listener));
}

pub fn report(what: &str, fraction: f64) {
    if let Some(listener) = LISTENER.get() {
        listener(what, fraction);
    }
}
