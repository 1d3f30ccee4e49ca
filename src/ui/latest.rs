//! State that handlers read as it is now. Yew puts drawing off when it is busy, so what a handler
//! copied when it was made may be a key or a click behind.

use std::cell::RefCell;
use std::rc::Rc;

use yew::prelude::*;

#[derive(Clone)]
pub struct Latest<T> {
    value: Rc<RefCell<T>>,
    redraw: UseForceUpdateHandle,
}

impl<T: Clone> Latest<T> {
    pub fn get(&self) -> T {
        self.value.borrow().clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.value.borrow_mut());
        self.redraw.force_update();
    }
}

#[hook]
pub fn use_latest<T: Default + 'static>() -> Latest<T> {
    Latest { value: use_mut_ref(T::default), redraw: use_force_update() }
}
