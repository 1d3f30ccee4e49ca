//! Joins the workers that read one file.

use std::rc::Rc;

use js_sys::Array;
use wasm_bindgen::JsValue;
use web_sys::{File, MessageChannel};

use super::connection::{Connection, Ended, Notice, describe};
use crate::protocol::{FileOutcome, LoadOptions};

pub struct Pipeline<'a> {
    pub unpacker: &'a Rc<Connection>,
    /// They take the unpacker's pieces in turns, and end with the file. There may be none.
    pub scanners: Vec<Rc<Connection>>,
    pub holder: &'a Rc<Connection>,
}

fn crashed(error: JsValue) -> Ended {
    Ended::Crashed(describe(&error))
}

/// Adds an end of a new channel to each list of ports.
fn join(from: &Array, to: &Array) -> Result<(), Ended> {
    let channel = MessageChannel::new().map_err(crashed)?;
    from.push(&channel.port1());
    to.push(&channel.port2());
    Ok(())
}

impl Pipeline<'_> {
    /// If any worker ends, the others are ended too, or they would wait for ever.
    fn watch(&self, on_read: impl Fn(f64) + 'static) {
        let unpacker = Rc::downgrade(self.unpacker);
        self.holder.listen(move |notice| match notice {
            Notice::Read(share) => on_read(share),
            Notice::Ended(_) => unpacker.upgrade().iter().for_each(|unpacker| unpacker.end(Ended::Closed)),
            Notice::Busy(..) => {}
        });
        for worker in self.scanners.iter().chain([self.unpacker]) {
            let holder = Rc::downgrade(self.holder);
            worker.listen(move |notice| {
                if let (Notice::Ended(why), Some(holder)) = (notice, holder.upgrade()) {
                    holder.end(why);
                }
            });
        }
    }

    /// Leaves the file's documents with the holder, numbered from `first_id`.
    pub async fn read(
        self,
        file: &File,
        name: &str,
        options: &LoadOptions,
        first_id: u32,
        on_read: impl Fn(f64) + 'static,
    ) -> Result<FileOutcome, Ended> {
        let options = serde_wasm_bindgen::to_value(options).map_err(|error| crashed(error.into()))?;
        let (outgoing, incoming) = (Array::new(), Array::new());
        join(&outgoing, &incoming)?;
        for scanner in &self.scanners {
            scanner.ended().map_or(Ok(()), Err)?;
            let ports = Array::new();
            join(&outgoing, &ports)?;
            join(&ports, &incoming)?;
            drop(scanner.run::<()>("scan", &[("ports", ports.into())]));
        }
        self.watch(on_read);
        let job = [("file", file.into()), ("name", name.into()), ("ports", outgoing.into())];
        drop(self.unpacker.run::<()>("unpack", &job));
        let job = [("ports", incoming.into()), ("options", options), ("firstId", first_id.into())];
        let outcome = self.holder.run("load", &job).await;
        self.scanners.iter().chain([self.unpacker, self.holder]).for_each(|worker| worker.listen(|_| {}));
        self.scanners.iter().for_each(|scanner| scanner.end(Ended::Closed));
        outcome
    }
}
