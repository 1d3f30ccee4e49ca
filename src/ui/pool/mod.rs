//! The workers that hold the open documents. Each large file has its own, so that closing it frees
//! its memory, and a crash costs no other.

mod connection;
mod opening;
mod pipeline;
mod query;
mod save;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::rc::{Rc, Weak};

use web_sys::File;
use yew::Callback;

use self::connection::{Connection, Ended, Notice};
pub use self::save::{save, save_file};
use crate::protocol::{DocId, DocInfo, FromWorker, Refusal, Reply, Request, ToWorker};
use crate::ui::state::files::unused_name;

/// The simulator's samples, by name and label.
pub const SAMPLES: &[(&str, &str)] = &[
    ("decode", "LLM decoding with graphs"),
    ("eager", "A host-bound eager loop"),
    ("compare", "Two runs to compare"),
    ("ranks", "Four ranks, one straggler"),
];

/// A view may find that it needs more extracts only once it has seen the first.
const MAX_ROUNDS: usize = 8;

#[derive(Clone, Debug)]
pub enum PoolEvent {
    Progress {
        name: String,
        fraction: f64,
    },
    /// With the file, where a part of it may still open.
    Refused(Refusal, Option<File>),
    /// Something is gone: a worker with its documents, or the end of a report.
    Lost(String),
    Documents(Vec<DocInfo>),
    /// The documents that are kept out of sight while a report is shown.
    SetAside(Vec<DocInfo>),
    /// All the open documents, now that those have joined them again.
    BroughtBack(Vec<DocInfo>),
    /// A drop has finished, or was cancelled.
    Done {
        opened: Vec<DocId>,
    },
    /// The URL fragment that a report was saved with.
    SavedView(String),
    /// How far a long answer has got, or that it is over.
    Busy(Option<(String, f64)>),
}

struct Shared {
    on_event: Callback<PoolEvent>,
    open: RefCell<Vec<(DocInfo, Rc<Connection>)>>,
    /// Never in a worker with an open one, since only the files of one drop share a worker.
    set_aside: RefCell<Vec<(DocInfo, Rc<Connection>)>>,
    /// Started ahead of need, so that a drop does not wait for them.
    spares: RefCell<Vec<Rc<Connection>>>,
    warming: RefCell<Weak<Connection>>,
    drops: RefCell<VecDeque<opening::Drop>>,
    /// The workers of the drop in progress.
    loading: RefCell<Option<Rc<opening::Loading>>>,
    next_id: Cell<u32>,
    busy: Cell<bool>,
    queries: RefCell<query::QueryWorker>,
}

#[derive(Clone)]
pub struct Pool(Rc<Shared>);

impl PartialEq for Pool {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

fn send(
    connection: &Rc<Connection>,
    message: &ToWorker,
) -> impl Future<Output = Result<FromWorker, String>> + use<> {
    let sent =
        serde_wasm_bindgen::to_value(message).map(|message| connection.run("ask", &[("message", message)]));
    async {
        sent.map_err(|error| error.to_string())?
            .await
            .map_err(|ended| format!("The file is no longer open: {}.", ended.cause()))
    }
}

impl Pool {
    pub fn new(on_event: Callback<PoolEvent>) -> Self {
        let pool = Self(Rc::new(Shared {
            on_event,
            open: RefCell::default(),
            set_aside: RefCell::default(),
            spares: RefCell::default(),
            warming: RefCell::default(),
            drops: RefCell::default(),
            loading: RefCell::default(),
            next_id: Cell::new(0),
            busy: Cell::new(false),
            queries: RefCell::default(),
        }));
        wasm_bindgen_futures::spawn_local(pool.clone().start_up());
        pool
    }

    fn emit(&self, event: PoolEvent) {
        self.0.on_event.emit(event);
    }

    fn holder(&self, doc: DocId) -> Result<Rc<Connection>, String> {
        let open = self.0.open.borrow();
        open.iter()
            .find(|(info, _)| info.id == doc)
            .map(|(_, connection)| connection.clone())
            .ok_or_else(|| "That file is no longer open.".to_owned())
    }

    /// Tells every worker, and the page, which documents are open.
    fn announce(&self) {
        let roster = self.tell_workers();
        let is_empty = roster.is_empty();
        self.emit(PoolEvent::Documents(roster));
        if is_empty {
            self.bring_back();
        }
    }

    /// A report's view names its files by position, and may read all that are open. So it is shown alone.
    fn set_open_files_aside(&self) {
        self.0.set_aside.borrow_mut().extend(self.0.open.take());
        let documents = self.0.set_aside.borrow().iter().map(|(info, _)| info.clone()).collect();
        self.emit(PoolEvent::SetAside(documents));
    }

    pub fn bring_back(&self) {
        let set_aside = self.0.set_aside.take();
        if !set_aside.is_empty() {
            for (info, connection) in
                set_aside.into_iter().filter(|(_, connection)| connection.ended().is_none())
            {
                self.adopt(&connection, vec![info]);
            }
            self.emit(PoolEvent::BroughtBack(self.tell_workers()));
        }
    }

    pub fn close_all(&self) {
        let all = self.0.open.take().into_iter().chain(self.0.set_aside.take());
        all.for_each(|(_, connection)| connection.end(Ended::Closed));
        self.emit(PoolEvent::SetAside(Vec::new()));
        self.announce();
    }

    fn tell_holders(&self, message: &ToWorker) {
        let mut connections: Vec<_> = self.0.open.borrow().iter().map(|(_, holder)| holder.clone()).collect();
        connections.dedup_by(|a, b| Rc::ptr_eq(a, b));
        for connection in &connections {
            // It is sent at once, and a worker takes its messages in order.
            drop(send(connection, message));
        }
    }

    fn tell_workers(&self) -> Vec<DocInfo> {
        let roster: Vec<DocInfo> = self.0.open.borrow().iter().map(|(info, _)| info.clone()).collect();
        self.end_queries();
        self.tell_holders(&ToWorker::Roster(roster.clone()));
        roster
    }

    /// Takes a worker's documents into the open ones.
    fn adopt(&self, connection: &Rc<Connection>, documents: Vec<DocInfo>) {
        let mut open = self.0.open.borrow_mut();
        let mut taken: BTreeSet<String> = open.iter().map(|(info, _)| info.name.clone()).collect();
        for info in documents {
            let name = unused_name(&info.name, |name| taken.contains(name));
            taken.insert(name.clone());
            open.push((DocInfo { name, ..info }, connection.clone()));
        }
        let pool = self.clone();
        connection.listen(move |notice| match notice {
            Notice::Busy(what, fraction) => {
                pool.0.busy.set(true);
                pool.emit(PoolEvent::Busy(Some((what, fraction))));
            }
            Notice::Ended(why) if why != Ended::Closed => {
                let mut lost: Vec<_> = pool
                    .0
                    .open
                    .borrow_mut()
                    .extract_if(.., |(_, connection)| connection.ended().is_some())
                    .collect();
                lost.extend(
                    pool.0
                        .set_aside
                        .borrow_mut()
                        .extract_if(.., |(_, connection)| connection.ended().is_some()),
                );
                let names: Vec<&str> = lost.iter().take(4).map(|(info, _)| info.name.as_str()).collect();
                pool.announce();
                pool.emit(PoolEvent::Lost(format!(
                    "{} closed, because {}. Other files are untouched.",
                    names.join(", "),
                    why.cause()
                )));
            }
            _ => {}
        });
    }

    pub fn close(&self, doc: DocId) {
        let Ok(connection) = self.holder(doc) else { return };
        self.0.open.borrow_mut().retain(|(info, _)| info.id != doc);
        if !self.0.open.borrow().iter().any(|(_, other)| Rc::ptr_eq(other, &connection)) {
            connection.end(Ended::Closed);
        }
        self.announce();
    }

    pub async fn ask(&self, doc: DocId, request: Request) -> Result<Reply, String> {
        let reply = self.ask_until_supplied(doc, request).await;
        if self.0.busy.take() {
            self.emit(PoolEvent::Busy(None));
        }
        reply
    }

    async fn ask_until_supplied(&self, doc: DocId, request: Request) -> Result<Reply, String> {
        let (connection, question) = (self.holder(doc)?, ToWorker::Ask(doc, request));
        for _ in 0..MAX_ROUNDS {
            let needs = match send(&connection, &question).await? {
                FromWorker::Reply(Reply::Needs(needs)) => needs,
                FromWorker::Reply(Reply::Failed(message)) => return Err(message),
                FromWorker::Reply(reply) => return Ok(reply),
                _ => break,
            };
            let asked: Vec<_> = needs
                .iter()
                .map(|need| {
                    self.holder(need.doc).map(|holder| send(&holder, &ToWorker::Extract(need.clone())))
                })
                .collect();
            for (need, asked) in needs.into_iter().zip(asked) {
                let FromWorker::Extracted(made) = asked?.await? else { continue };
                drop(send(&connection, &ToWorker::Supply(need, made)));
            }
        }
        Err("The open files kept changing while this was worked out. Try again.".to_owned())
    }
}
