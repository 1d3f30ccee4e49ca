//! One worker, and the questions that it has yet to answer.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use js_sys::{Array, Function, Object, Promise, Reflect};
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::{Closure, JsCast, JsValue, wasm_bindgen};
use wasm_bindgen_futures::JsFuture;
use web_sys::{ErrorEvent, MessageEvent, Worker};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = longpoleAssets, catch)]
    async fn spawn() -> Result<JsValue, JsValue>;
}

/// Why a worker will not answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Ended {
    /// By us.
    Closed,
    OutOfMemory,
    Crashed(String),
}

impl Ended {
    pub fn cause(&self) -> String {
        match self {
            Self::Closed => "it was closed".to_owned(),
            Self::OutOfMemory => "its worker ran out of memory".to_owned(),
            Self::Crashed(cause) => format!("its worker stopped ({cause})"),
        }
    }
}

/// What a worker says unasked.
pub enum Notice {
    /// The share of the current file that has been read.
    Read(f64),
    Busy(String, f64),
    Ended(Ended),
}

pub struct Connection {
    worker: Worker,
    next_id: Cell<u32>,
    /// The function that settles each open question.
    waiting: RefCell<BTreeMap<u32, Function>>,
    ended: RefCell<Option<Ended>>,
    listener: RefCell<Rc<dyn Fn(Notice)>>,
    _handlers: [Closure<dyn Fn(JsValue)>; 2],
}

pub fn field(object: &JsValue, name: &str) -> JsValue {
    Reflect::get(object, &name.into()).unwrap_or_default()
}

pub fn describe(error: &JsValue) -> String {
    field(error, "message")
        .as_string()
        .or(error.as_string())
        .unwrap_or_else(|| "no cause was given".to_owned())
}

impl Connection {
    pub async fn start() -> Result<Rc<Self>, Ended> {
        let worker: Worker =
            spawn().await.map_err(|error| Ended::Crashed(describe(&error)))?.unchecked_into();
        Ok(Rc::new_cyclic(|connection: &Weak<Self>| {
            let handler = |handle: fn(&Self, JsValue)| {
                let connection = connection.clone();
                Closure::<dyn Fn(JsValue)>::new(move |event: JsValue| {
                    connection.upgrade().into_iter().for_each(|connection| handle(&connection, event.clone()))
                })
            };
            let on_message = handler(|connection, event| {
                connection.receive(&event.unchecked_into::<MessageEvent>().data())
            });
            let on_error = handler(|connection, event| {
                connection.end(Ended::Crashed(describe(event.unchecked_ref::<ErrorEvent>())))
            });
            worker.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
            worker.set_onerror(Some(on_error.as_ref().unchecked_ref()));
            Self {
                worker,
                next_id: Cell::new(0),
                waiting: RefCell::default(),
                ended: RefCell::default(),
                listener: RefCell::new(Rc::new(|_| {})),
                _handlers: [on_message, on_error],
            }
        }))
    }

    pub fn listen(&self, listener: impl Fn(Notice) + 'static) {
        *self.listener.borrow_mut() = Rc::new(listener);
    }

    pub fn ended(&self) -> Option<Ended> {
        self.ended.borrow().clone()
    }

    fn notify(&self, notice: Notice) {
        let listener = self.listener.borrow().clone();
        listener(notice);
    }

    fn receive(&self, data: &JsValue) {
        if let Some(id) = field(data, "id").as_f64() {
            let settle = self.waiting.borrow_mut().remove(&(id as u32));
            settle.map(|settle| settle.call1(&JsValue::NULL, data));
        } else if let Some(cause) = field(data, "crash").as_string() {
            self.end(if field(data, "outOfMemory").is_truthy() {
                Ended::OutOfMemory
            } else {
                Ended::Crashed(cause)
            });
        } else if let Some(fraction) = field(data, "read").as_f64() {
            self.notify(Notice::Read(fraction));
        } else if let Ok((what, fraction)) = serde_wasm_bindgen::from_value(field(data, "busy")) {
            self.notify(Notice::Busy(what, fraction));
        }
    }

    /// Ending a worker frees its memory and cancels its work.
    pub fn end(&self, why: Ended) {
        if self.ended().is_some() {
            return;
        }
        *self.ended.borrow_mut() = Some(why.clone());
        self.worker.terminate();
        for settle in self.waiting.take().into_values() {
            let _ = settle.call0(&JsValue::NULL);
        }
        self.notify(Notice::Ended(why));
    }

    /// Starts one of the jobs of `static/host.js` at once. A list named `ports` is moved to the worker.
    pub fn run<T: DeserializeOwned>(
        self: &Rc<Self>,
        job: &str,
        fields: &[(&str, JsValue)],
    ) -> impl Future<Output = Result<T, Ended>> + use<T> {
        let id = self.next_id.replace(self.next_id.get().wrapping_add(1));
        let (message, mut moved) = (Object::new(), Array::new());
        for (name, value) in fields.iter().chain(&[("id", id.into()), ("job", job.into())]) {
            let _ = Reflect::set(&message, &(*name).into(), value);
            if *name == "ports" {
                moved = Array::from(value);
            }
        }
        let answered = self
            .ended()
            .is_none()
            .then(|| Promise::new(&mut |settle, _| drop(self.waiting.borrow_mut().insert(id, settle))));
        if let Err(error) = self.worker.post_message_with_transfer(&message, &moved) {
            self.end(Ended::Crashed(describe(&error)));
        }
        let connection = self.clone();
        async move {
            let data = match answered {
                Some(answered) => JsFuture::from(answered).await.unwrap_or_default(),
                None => JsValue::UNDEFINED,
            };
            connection.ended().map_or(Ok(()), Err)?;
            serde_wasm_bindgen::from_value(field(&data, "answer"))
                .map_err(|error| Ended::Crashed(error.to_string()))
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.worker.set_onmessage(None);
        self.worker.set_onerror(None);
        self.worker.terminate();
    }
}
