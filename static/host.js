// Runs in every worker. A worker unpacks files, holds documents or runs SQL. The first two are joined by a
// port, so that one inflates while the other scans. With cores to spare, the pieces go by way of workers that scan.
/* global BlockReader */
'use strict';

/** @typedef {{ glue?: string, wasm?: WebAssembly.Module | ArrayBuffer, failure?: string }} Program */
/** @typedef {{ Begin?: { route: string }, Data?: { bytes: number, progress: number }, End?: object }} Piece */
/** @typedef {(piece: Piece | undefined, buffer: Uint8Array<ArrayBuffer>) => void} Send */

/** Holds the largest piece that the unpacker makes. */
const BUFFER_BYTES = 1 << 20;
/** The unpacker waits when this many buffers are unread, and more for each worker that scans. */
const BUFFERS = 6;
const BUFFERS_PER_SCANNER = 2;
/** Each report redraws the page, on cores that the reading needs. */
const PROGRESS_EVERY_MS = 250;
const WARM_UP_MS = 900;

let panic = '';
let progressNotedAt = 0;
Object.assign(self, {
  /** @param {string} message */
  notePanic: (message) => (panic = message),
  /** @param {string} what @param {number} fraction */
  noteProgress: (what, fraction) => tell({ busy: [what, fraction] }),
});

/** @param {object} progress */
function tell(progress) {
  if (performance.now() - progressNotedAt < PROGRESS_EVERY_MS) return;
  progressNotedAt = performance.now();
  postMessage(progress);
}

/** @type {Map<string, (program: Program) => void>} */
const awaitedPrograms = new Map();

/**
 * Starts a WebAssembly module, once the page has sent it.
 * @param {string} name
 * @returns {Promise<any>} its exports
 */
async function start(name) {
  /** @type {Program} */
  const { glue, wasm, failure } = await new Promise((resolve) => awaitedPrograms.set(name, resolve));
  if (failure) throw new Error(failure);
  const script = new Blob(['self.started = (() => {', glue ?? '', '\nreturn wasm_bindgen; })();'], { type: 'text/javascript' });
  importScripts(URL.createObjectURL(script));
  const exports = Reflect.get(self, 'started');
  await exports({ module_or_path: wasm });
  return exports;
}

// Held for life, so that the page learns of this worker's end. A page from file:// shares no locks with it.
if (self.origin.startsWith('http')) {
  const lock = `longpole-worker-${Math.random()}`;
  navigator.locks?.request(lock, () => new Promise(() => postMessage({ holds: lock }))).catch(() => {});
}

const engine = start('worker');
/** @type {Promise<any> | undefined} */
let sqlite;
/** @type {any} */
let documents;
/** @type {any} */
let queries;

function startSqlite() {
  if (!sqlite) {
    sqlite = start('sqlite');
    postMessage({ wants: 'sqlite' });
  }
  return sqlite;
}

/**
 * Buffers go to the reader full and come back empty, which bounds the memory in flight.
 * @param {MessagePort[]} ports to the reader, and then to each worker that scans for it
 */
function bufferRing([port, ...scanners]) {
  /** @type {Uint8Array<ArrayBuffer>[]} */
  const free = [];
  const most = BUFFERS + BUFFERS_PER_SCANNER * scanners.length;
  let [made, sent] = [0, 0];
  let wake = () => {};
  const ring = {
    stopped: false,
    async take() {
      while (!free.length && made >= most) await new Promise((resolve) => (wake = () => resolve(null)));
      return free.pop() ?? (made++, new Uint8Array(BUFFER_BYTES));
    },
    /** @param {Uint8Array<ArrayBuffer>} buffer */
    giveBack: (buffer) => void free.push(buffer),
    /** @type {Send} */
    send(piece, buffer) {
      const way = scanners[sent % scanners.length] ?? port;
      way.postMessage({ number: sent++, piece, buffer }, [buffer.buffer]);
    },
    end: () => port.postMessage({ number: sent }),
  };
  port.onmessage = ({ data }) => {
    free.push(data.buffer);
    ring.stopped ||= !data.wantsMore;
    wake();
  };
  return ring;
}

/**
 * Sends the rows of an Nsight export in place of its bytes.
 * @param {Blob} file
 * @param {ReturnType<typeof bufferRing>} ring
 */
async function sendRows(file, ring) {
  const reader = new BlockReader(file, { ahead: 4, kept: 48 });
  const rows = new (await startSqlite()).Rows(reader);
  while (!ring.stopped) {
    await reader.readAhead();
    const buffer = await ring.take();
    const bytes = rows.next(buffer);
    if (!bytes) {
      ring.giveBack(buffer);
      break;
    }
    ring.send({ Data: { bytes, progress: rows.progress() } }, buffer);
  }
  rows.free();
  reader.close();
}

/** @param {{ file: File, name: string, ports: MessagePort[] }} job */
async function unpack({ file, name, ports }) {
  const reader = new BlockReader(file, { ahead: 1, kept: 3 });
  const unpacking = new (await engine).Unpacking(name, reader);
  const ring = bufferRing(ports);
  let route = 'Stream';
  /** @type {Blob[]} */
  let spooled = [];
  while (!ring.stopped) {
    await reader.readAhead();
    let buffer = await ring.take();
    /** @type {Piece | undefined} */
    const piece = unpacking.next(buffer);
    if (!piece) {
      ring.giveBack(buffer);
      break;
    }
    route = piece.Begin?.route ?? route;
    if (route !== 'Stream' && piece.Data) {
      // The browser keeps a large Blob on disk.
      spooled.push(new Blob([buffer.subarray(0, piece.Data.bytes)]));
      ring.giveBack(buffer);
      continue;
    }
    if (route !== 'Stream' && !piece.Begin) {
      ring.giveBack(buffer);
      await sendRows(route === 'Database' ? file : new Blob(spooled), ring);
      spooled = [];
      buffer = await ring.take();
    }
    ring.send(piece, buffer);
  }
  ring.end();
  unpacking.free();
  reader.close();
}

/**
 * Passes pieces on with their events scanned, until the page ends this worker.
 * @param {{ ports: MessagePort[] }} job
 */
async function scan({ ports: [from, to] }) {
  const exports = await engine;
  await new Promise((_, reject) => {
    from.onmessage = ({ data }) => {
      try {
        const scanned = data.piece.Data && exports.scan(data.buffer.subarray(0, data.piece.Data.bytes));
        to.postMessage({ ...data, scanned }, [data.buffer.buffer, ...(scanned ? [scanned.buffer] : [])]);
      } catch (error) {
        reject(error);
      }
    };
  });
}

/** @param {{ ports: MessagePort[], options: object, firstId: number }} job */
async function load({ ports, options, firstId }) {
  documents ??= new (await engine).Documents();
  documents.begin(options, firstId);
  /** The pieces that have overtaken an earlier one, by number. */
  const arrived = new Map();
  let next = 0;
  await new Promise((resolve, reject) => {
    /** @param {MessageEvent} message */
    const take = ({ data }) => {
      for (arrived.set(data.number, data); arrived.has(next); arrived.delete(next++)) {
        const { piece, buffer, scanned } = arrived.get(next);
        if (!piece) return resolve(null);
        if (piece.Data) tell({ read: piece.Data.progress });
        try {
          ports[0].postMessage({ wantsMore: documents.feed(piece, buffer, scanned), buffer }, [buffer.buffer]);
        } catch (error) {
          return reject(error);
        }
      }
    };
    ports.forEach((port) => (port.onmessage = take));
  });
  ports.forEach((port) => port.close());
  return documents.finish();
}

/** First what every drop needs, then the rest. */
async function warmUp() {
  const sample = new (await engine).WarmUp();
  for (const further of [false, true]) {
    const until = performance.now() + WARM_UP_MS;
    while (performance.now() < until) sample.round(further);
  }
}

/**
 * The typed arrays near the top of an answer, which are moved to the page and not copied.
 * @param {any} value
 * @param {number} depth
 * @returns {ArrayBuffer[]}
 */
function bulk(value, depth) {
  if (value instanceof Uint8Array) return [/** @type {ArrayBuffer} */ (value.buffer)];
  if (!depth || !value || typeof value !== 'object') return [];
  return Object.values(value).flatMap((inner) => bulk(inner, depth - 1));
}

/** @type {Record<string, (job: any) => Promise<unknown>>} */
const jobs = {
  unpack,
  scan,
  load,
  ask: async ({ message }) => documents.answer(message),
  query: async ({ message }) => (queries ??= new (await startSqlite()).Queries()).answer(message),
  warmUp,
  sample: async ({ name }) => (await engine).sample(name),
};

onmessage = async ({ data }) => {
  if (data.program) return awaitedPrograms.get(data.program)?.(data);
  try {
    const answer = await jobs[data.job](data);
    postMessage({ id: data.id, answer }, { transfer: bulk(answer, 6) });
  } catch (error) {
    // With no panic, a trap is a failed allocation.
    const outOfMemory = !panic && (error instanceof WebAssembly.RuntimeError || error instanceof RangeError);
    postMessage({ crash: panic || String(error), outOfMemory: outOfMemory || panic.includes('capacity overflow') });
  }
};
