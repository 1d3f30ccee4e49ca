//! Reads dropped files, several at a time, each through a [`Pipeline`] of workers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use js_sys::{Array, Promise, Uint8Array};
use serde_bytes::ByteBuf;
use wasm_bindgen::prelude::{JsCast, JsValue, wasm_bindgen};
use wasm_bindgen_futures::{JsFuture, future_to_promise, spawn_local};
use web_sys::File;

use super::connection::{Connection, Ended, describe, field};
use super::pipeline::Pipeline;
use super::{Pool, PoolEvent};
use crate::protocol::{DocInfo, FileOutcome, LoadOptions, Refusal, cores};
use crate::ui::dom;
use crate::units::format;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = longpoleAssets, catch)]
    async fn startup() -> Result<JsValue, JsValue>;

    /// Replaces each report among the files by the traces in it.
    #[wasm_bindgen(js_namespace = longpoleAssets, catch)]
    async fn expand(files: Array) -> Result<JsValue, JsValue>;
}

const GIB: f64 = (1 << 30) as f64;
/// Most of the 4 GiB that one WebAssembly module can address.
const WORKER_BYTES: f64 = 3.4 * GIB;
const BYTES_PER_EVENT: f64 = 80.0;
/// Files this small share a worker, since each worker costs megabytes.
const SMALL_FILE_BYTES: f64 = 200e3;
/// Past this many files, larger ones share too.
const MAX_WORKERS: usize = 16;
const LARGEST_SHARED_BYTES: f64 = 32e6;
/// Room in the ids for every member of an archive.
const IDS_PER_FILE: u32 = 1 << 15;
/// Starting workers at once would slow the first view of what was just opened.
const RESTOCK_MILLISECONDS: i32 = 1_500;

pub enum Drop {
    Files(Vec<File>, LoadOptions),
    Sample(String),
}

/// A file's position in the drop, its worker, and its documents.
type ReadFile = (usize, Rc<Connection>, Vec<DocInfo>);

#[derive(Default)]
pub struct Loading {
    connections: RefCell<Vec<Rc<Connection>>>,
    cancelled: Cell<bool>,
    /// For each file, its size and how much of it has been read.
    read: RefCell<Vec<(f64, f64)>>,
    done: RefCell<Vec<ReadFile>>,
    saved_view: RefCell<Option<String>>,
}

/// Runs of files that share a worker, each file with its position in the drop.
fn batches(files: Vec<File>) -> Vec<Vec<(usize, File)>> {
    let total: f64 = files.iter().map(|file| file.size()).sum();
    let share = if files.len() > MAX_WORKERS { (total / 4.0).min(LARGEST_SHARED_BYTES) } else { 0.0 };
    let mut batches: Vec<Vec<(usize, File)>> = Vec::new();
    let mut filled = f64::INFINITY;
    for (position, file) in files.into_iter().enumerate() {
        filled += file.size();
        match batches.last_mut() {
            Some(batch) if filled <= share.max(SMALL_FILE_BYTES) => batch.push((position, file)),
            _ => {
                filled = file.size();
                batches.push(vec![(position, file)]);
            }
        }
    }
    batches
}

fn files_in(list: &JsValue) -> Vec<File> {
    Array::from(list).iter().map(JsCast::unchecked_into).collect()
}

/// Makes one file of the several that are one recording.
fn join_recordings(files: Vec<File>) -> Vec<File> {
    let join = |mut parts: Vec<File>| {
        if parts.len() == 1 {
            return parts.pop();
        }
        let pieces: Array = parts.iter().flat_map(|part| [JsValue::from(part), "\n".into()]).collect();
        File::new_with_blob_sequence(&pieces, &name_of(&parts[0])).ok()
    };
    crate::protocol::recordings::by_recording(files, name_of).into_iter().filter_map(join).collect()
}

fn navigator_number(name: &str) -> Option<f64> {
    field(&web_sys::window()?.navigator(), name).as_f64()
}

fn core_count() -> usize {
    navigator_number("hardwareConcurrency").unwrap_or(2.0) as usize
}

/// A file's path in the folder that was picked, or else its name.
fn name_of(file: &File) -> String {
    field(file, "webkitRelativePath")
        .as_string()
        .filter(|path| !path.is_empty())
        .unwrap_or_else(|| file.name())
}

impl Pool {
    pub(super) async fn start_up(self) {
        match startup().await.map(|files| files_in(&files)) {
            Ok(files) if files.is_empty() => {
                self.stock_spares().await;
                self.warm_up().await;
            }
            Ok(files) => self.open(files, LoadOptions::default()),
            Err(error) => {
                self.refuse(
                    "The files to open",
                    format!("They could not be fetched: {}.", describe(&error)),
                    None,
                );
                self.emit(PoolEvent::Done { opened: Vec::new() });
            }
        }
    }

    /// In a worker of its own, which the first drop ends.
    async fn warm_up(&self) {
        let Ok(connection) = Connection::start().await else { return };
        if self.0.loading.borrow().is_none() && self.0.open.borrow().is_empty() {
            self.0.warming.replace(Rc::downgrade(&connection));
            let _ = connection.run::<()>("warmUp", &[]).await;
        }
    }

    async fn stock_spares(&self) {
        while self.0.spares.borrow().len() < 2 {
            let Ok(connection) = Connection::start().await else { return };
            self.0.spares.borrow_mut().push(connection);
        }
    }

    pub fn open(&self, files: Vec<File>, options: LoadOptions) {
        self.enqueue(Drop::Files(files, options));
    }

    pub fn open_sample(&self, name: &str) {
        self.enqueue(Drop::Sample(name.to_owned()));
    }

    pub fn cancel(&self) {
        self.0.drops.borrow_mut().clear();
        if let Some(loading) = self.0.loading.borrow().clone() {
            loading.cancelled.set(true);
            loading.connections.take().iter().for_each(|connection| connection.end(Ended::Closed));
        }
    }

    fn refuse(&self, name: &str, message: String, too_large: Option<File>) {
        self.emit(PoolEvent::Refused(
            Refusal { name: name.to_owned(), message, too_large: too_large.is_some() },
            too_large,
        ));
    }

    /// Drops open one after another, so that documents keep the order in which they came.
    fn enqueue(&self, drop: Drop) {
        self.0.warming.take().upgrade().into_iter().for_each(|connection| connection.end(Ended::Closed));
        self.0.drops.borrow_mut().push_back(drop);
        if self.0.loading.borrow().is_some() {
            return;
        }
        let pool = self.clone();
        let next = move || {
            let drop = pool.0.drops.borrow_mut().pop_front();
            let loading = drop.is_some().then(Rc::<Loading>::default);
            pool.0.loading.borrow_mut().clone_from(&loading);
            drop.zip(loading)
        };
        let (pool, first) = (self.clone(), next());
        spawn_local(async move {
            for (drop, loading) in first.into_iter().chain(std::iter::from_fn(next)) {
                pool.read_drop(drop, &loading).await;
                pool.finish(&loading);
            }
            dom::sleep(RESTOCK_MILLISECONDS).await;
            pool.stock_spares().await;
        });
    }

    async fn worker(&self, loading: &Loading) -> Result<Rc<Connection>, Ended> {
        let spare = self.0.spares.borrow_mut().pop().filter(|spare| spare.ended().is_none());
        let connection = match spare {
            Some(spare) => spare,
            None => Connection::start().await?,
        };
        loading.connections.borrow_mut().push(connection.clone());
        if loading.cancelled.get() { Err(Ended::Closed) } else { Ok(connection) }
    }

    async fn simulate(&self, name: &str, loading: &Loading) -> Result<Vec<File>, Ended> {
        let connection = self.worker(loading).await?;
        let files: Vec<(String, ByteBuf)> = connection.run("sample", &[("name", name.into())]).await?;
        let file = |(name, bytes): (String, ByteBuf)| {
            File::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(&bytes[..])), &name).ok()
        };
        Ok(files.into_iter().filter_map(file).collect())
    }

    async fn read_drop(&self, drop: Drop, loading: &Rc<Loading>) {
        let (files, options) = match drop {
            Drop::Files(files, options) => match expand(files.iter().collect()).await {
                Ok(expanded) => {
                    *loading.saved_view.borrow_mut() = field(&expanded, "fragment").as_string();
                    for message in
                        Array::from(&field(&expanded, "losses")).iter().filter_map(|loss| loss.as_string())
                    {
                        self.emit(PoolEvent::Lost(message));
                    }
                    (join_recordings(files_in(&field(&expanded, "files"))), options)
                }
                Err(error) => return self.refuse("The report", describe(&error), None),
            },
            Drop::Sample(name) => {
                self.emit(PoolEvent::Progress { name: "a simulated sample".to_owned(), fraction: 0.0 });
                match self.simulate(&name, loading).await {
                    Ok(files) => (files, LoadOptions::default()),
                    Err(Ended::Closed) => return,
                    Err(why) => {
                        return self.refuse(
                            "The sample",
                            format!("It could not be made, because {}.", why.cause()),
                            None,
                        );
                    }
                }
            }
        };
        *loading.read.borrow_mut() = files.iter().map(|file| (file.size(), 0.0)).collect();
        self.show_progress(loading, &files.first().map(name_of).unwrap_or_default());
        let queue = Rc::new(RefCell::new(batches(files).into_iter()));
        // Each file keeps two cores busy.
        let lanes = (core_count() / 2).clamp(1, MAX_WORKERS / 2).min(queue.borrow().len());
        let lane = |_| {
            let (pool, loading, queue, options) =
                (self.clone(), loading.clone(), queue.clone(), options.clone());
            future_to_promise(async move {
                let mut unpacker = None;
                for batch in std::iter::from_fn(|| queue.borrow_mut().next()) {
                    pool.read_batch(batch, &options, &mut unpacker, &loading).await;
                }
                Ok(JsValue::NULL)
            })
        };
        let _ = JsFuture::from(Promise::all(&(0..lanes).map(lane).collect::<Array>())).await;
    }

    fn show_progress(&self, loading: &Loading, name: &str) {
        let read = loading.read.borrow().clone();
        let (total, done) =
            read.iter().fold((0.0, 0.0), |(total, done), (size, share)| (total + size, done + size * share));
        let name = if read.len() > 1 { format::counted(read.len(), "file") } else { name.to_owned() };
        self.emit(PoolEvent::Progress { name, fraction: done / f64::max(total, 1.0) });
    }

    /// What one more trace may take: a worker's limit, or what the open ones leave of the device's memory.
    fn memory_budget(&self, loading: &Loading) -> u64 {
        // Browsers report at most 8 GiB, or nothing.
        let device =
            navigator_number("deviceMemory").filter(|&gib| gib < 8.0).map_or(12.0, |gib| gib * 0.6) * GIB;
        let open: u64 =
            self.0.open.borrow().iter().chain(&*self.0.set_aside.borrow()).map(|(info, _)| info.events).sum();
        let new: u64 =
            loading.done.borrow().iter().flat_map(|(_, _, opened)| opened).map(|info| info.events).sum();
        (device - (open + new) as f64 * BYTES_PER_EVENT).clamp(0.1 * GIB, WORKER_BYTES) as u64
    }

    async fn read_batch(
        &self,
        batch: Vec<(usize, File)>,
        options: &LoadOptions,
        unpacker: &mut Option<Rc<Connection>>,
        loading: &Rc<Loading>,
    ) {
        let mut holder: Option<Rc<Connection>> = None;
        for (position, file) in batch.into_iter().take_while(|_| !loading.cancelled.get()) {
            let options = LoadOptions { memory_budget: Some(self.memory_budget(loading)), ..options.clone() };
            let read = async {
                for slot in [&mut *unpacker, &mut holder] {
                    if slot.as_ref().is_none_or(|connection| connection.ended().is_some()) {
                        *slot = Some(self.worker(loading).await?);
                    }
                }
                let (unpacker, holder) = unpacker.clone().zip(holder.clone()).ok_or(Ended::Closed)?;
                Ok((self.read_file((position, &file), &options, &unpacker, &holder, loading).await?, holder))
            };
            match read.await {
                Ok((FileOutcome { opened, refused }, holder)) => {
                    for refusal in refused {
                        let file = refusal.too_large.then(|| file.clone());
                        self.emit(PoolEvent::Refused(refusal, file));
                    }
                    loading.done.borrow_mut().push((position, holder, opened));
                }
                Err(Ended::Closed) => {}
                Err(why) => {
                    let too_large = (why == Ended::OutOfMemory).then(|| file.clone());
                    self.refuse(
                        &name_of(&file),
                        format!("It could not be read, because {}.", why.cause()),
                        too_large,
                    );
                }
            }
        }
    }

    async fn read_file(
        &self,
        (position, file): (usize, &File),
        options: &LoadOptions,
        unpacker: &Rc<Connection>,
        holder: &Rc<Connection>,
        loading: &Rc<Loading>,
    ) -> Result<FileOutcome, Ended> {
        let files = loading.read.borrow().iter().filter(|(_, share)| *share < 1.0).count();
        let mut scanners = Vec::new();
        for _ in 0..cores::scanners(core_count(), files, file.size() as u64) {
            scanners.push(self.worker(loading).await?);
        }
        let first_id = self.0.next_id.replace(self.0.next_id.get().wrapping_add(IDS_PER_FILE));
        let (pool, progress, name) = (self.clone(), Rc::downgrade(loading), name_of(file));
        let on_read = move |share: f64| {
            if let Some(loading) = progress.upgrade() {
                loading.read.borrow_mut()[position].1 = share;
                pool.show_progress(&loading, &name);
            }
        };
        let pipeline = Pipeline { unpacker, scanners, holder };
        let outcome = pipeline.read(file, &name_of(file), options, first_id, on_read).await;
        loading.read.borrow_mut()[position].1 = 1.0;
        outcome
    }

    /// Keeps the workers that hold something. The others end when dropped.
    fn finish(&self, loading: &Loading) {
        let mut done = loading.done.take();
        done.sort_by_key(|&(position, ..)| position);
        let has_documents = done
            .iter()
            .any(|(_, connection, documents)| connection.ended().is_none() && !documents.is_empty());
        if has_documents && loading.saved_view.borrow().is_some() && !loading.cancelled.get() {
            self.set_open_files_aside();
        }
        let mut opened = Vec::new();
        for (_, connection, documents) in done.into_iter().filter(|_| !loading.cancelled.get()) {
            match connection.ended() {
                Some(why) => documents.iter().for_each(|info| {
                    self.refuse(&info.name, format!("It was lost, because {}.", why.cause()), None)
                }),
                None => {
                    opened.extend(documents.iter().map(|info| info.id));
                    self.adopt(&connection, documents);
                }
            }
        }
        loading.connections.take();
        if !opened.is_empty() {
            self.announce();
            loading.saved_view.take().into_iter().for_each(|view| self.emit(PoolEvent::SavedView(view)));
        }
        self.emit(PoolEvent::Done { opened });
    }
}
