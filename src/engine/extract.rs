//! Small results that cross from the worker that holds a document to one that compares it with others.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Context, Failure, Outcome};
use crate::model::Map;
use crate::protocol::Need;

/// Each is listed in [`super::views`], so that a worker can make it when asked by name.
pub trait Extract: Serialize + DeserializeOwned + 'static {
    const NAME: &'static str;
    fn make(context: &Context<'_>) -> Outcome<Self>;
}

pub struct Extractor {
    pub name: &'static str,
    pub make: fn(&Context<'_>) -> Outcome<Vec<u8>>,
}

impl Extractor {
    pub const fn of<T: Extract>() -> Self {
        Self {
            name: T::NAME,
            make: |context| Ok(postcard::to_allocvec(&T::make(context)?).map_err(|error| error.to_string())?),
        }
    }
}

enum Held {
    Packed(Vec<u8>),
    Ready(Rc<dyn Any>),
    Failed(String),
}

#[derive(Default)]
pub struct Cache(RefCell<Map<Need, Held>>);

impl Cache {
    pub fn clear(&mut self) {
        self.0.get_mut().clear();
    }

    pub fn supply(&mut self, need: Need, made: Result<Vec<u8>, String>) {
        self.0.get_mut().insert(need, made.map_or_else(Held::Failed, Held::Packed));
    }

    pub fn keep<T: Extract>(&self, need: Need, made: T) -> Rc<T> {
        let made = Rc::new(made);
        self.0.borrow_mut().insert(need, Held::Ready(made.clone()));
        made
    }

    pub fn get<T: Extract>(&self, need: &Need) -> Option<Outcome<Rc<T>>> {
        let unpacked = match self.0.borrow().get(need)? {
            Held::Ready(value) => return value.clone().downcast().ok().map(Ok),
            Held::Failed(message) => return Some(Err(Failure::Input(message.clone()))),
            Held::Packed(bytes) => postcard::from_bytes::<T>(bytes),
        };
        Some(unpacked.map(|value| self.keep(need.clone(), value)).map_err(|error| error.to_string().into()))
    }
}
