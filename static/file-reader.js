// Reads a file at any offset for WebAssembly, which cannot wait for a promise.
//
// A blocking read costs a millisecond whatever its size, and leaves its bytes to the collector, which
// lets hundreds of megabytes gather. A stream into our own buffers is four times as fast, and leaves
// nothing. So between calls into WebAssembly, streams fetch the blocks after those just read.
'use strict';

const BLOCK_BYTES = 1 << 20;
/** For reads far apart. It is the largest page that SQLite has, so that none lies across two. */
const SCRAP_BYTES = 1 << 16;
const SCRAPS_KEPT = 16;
/** After this many scraps out of a block, the rest of it is likely to be wanted too. */
const DENSE_SCRAPS = 3;
/** One for each table of an export that is being read, in case they lie apart. */
const STREAMS_KEPT = 10;
const PATIENCE_MS = 3000;

/**
 * Sets `key` as the newest entry of `map`. Returns the oldest value, if that had to go.
 * @template T
 * @param {Map<number, T>} map
 * @param {number} key
 * @param {T} value
 * @param {number} most
 * @returns {T | undefined}
 */
function keepNewest(map, key, value, most) {
  map.delete(key);
  map.set(key, value);
  if (map.size <= most) return undefined;
  const [[oldest, dropped]] = map;
  map.delete(oldest);
  return dropped;
}

/* exported BlockReader */
class BlockReader {
  /** @type {Map<number, Uint8Array<ArrayBuffer>>} */
  #blocks = new Map();
  /** @type {Map<number, Uint8Array<ArrayBuffer>>} */
  #scraps = new Map();
  /** @type {Map<number, ReadableStreamBYOBReader>} by the block that each will give next */
  #streams = new Map();
  /** @type {Set<number>} */
  #justRead = new Set();
  /** @type {ArrayBuffer | undefined} */
  #spare;
  #canStream = true;

  /**
   * @param {Blob} file
   * @param {{ ahead: number, kept: number }} blocks
   */
  constructor(file, { ahead, kept }) {
    this.file = file;
    this.size = file.size;
    this.ahead = ahead;
    this.kept = kept;
  }

  /**
   * Returns how many bytes it put in `out`, which may be fewer than there are.
   * @param {number} offset
   * @param {Uint8Array} out
   */
  read(offset, out) {
    const number = Math.floor(offset / BLOCK_BYTES);
    const rest = this.#isDense(number, out.length)
      ? this.#block(number).subarray(offset % BLOCK_BYTES)
      : this.#scrap(Math.floor(offset / SCRAP_BYTES)).subarray(offset % SCRAP_BYTES);
    out.set(rest.subarray(0, out.length));
    return Math.min(rest.length, out.length);
  }

  async readAhead() {
    for (const number of [...this.#justRead].sort((a, b) => a - b)) {
      for (let next = number + 1; next <= number + this.ahead && next * BLOCK_BYTES < this.size; next++) {
        if (!this.#canStream || this.#blocks.has(next)) continue;
        // Not every browser has such streams. If the file is at fault, a blocking read will say so.
        await this.#stream(next).catch(() => (this.#canStream = false));
      }
    }
    this.#justRead.clear();
  }

  close() {
    this.#streams.forEach((stream) => stream.cancel().catch(() => {}));
  }

  /** @param {number} number @param {number} length */
  #isDense(number, length) {
    if (this.#blocks.has(number) || this.#blocks.has(number - 1) || length > SCRAP_BYTES) return true;
    const near = [...this.#scraps.keys()].filter((scrap) => Math.floor((scrap * SCRAP_BYTES) / BLOCK_BYTES) === number);
    return near.length >= DENSE_SCRAPS;
  }

  /** @param {number} number @param {number} bytes */
  #waitFor(number, bytes) {
    return new Uint8Array(new FileReaderSync().readAsArrayBuffer(this.file.slice(number * bytes, (number + 1) * bytes)));
  }

  /** @param {number} number */
  #scrap(number) {
    const scrap = this.#scraps.get(number) ?? this.#waitFor(number, SCRAP_BYTES);
    keepNewest(this.#scraps, number, scrap, SCRAPS_KEPT);
    return scrap;
  }

  /** @param {number} number */
  #block(number) {
    const held = this.#blocks.get(number);
    if (held && this.#justRead.has(number)) return held;
    this.#justRead.add(number);
    return this.#keep(number, held ?? this.#waitFor(number, BLOCK_BYTES));
  }

  /** @param {number} number @param {Uint8Array<ArrayBuffer>} block */
  #keep(number, block) {
    const dropped = keepNewest(this.#blocks, number, block, this.kept);
    if (dropped?.length === BLOCK_BYTES) this.#spare = dropped.buffer;
    return block;
  }

  /** @param {number} number */
  async #stream(number) {
    const start = number * BLOCK_BYTES;
    const stream = this.#streams.get(number) ?? this.file.slice(start).stream().getReader({ mode: 'byob' });
    this.#streams.delete(number);
    const length = Math.min(BLOCK_BYTES, this.size - start);
    let buffer = this.#spare ?? new ArrayBuffer(BLOCK_BYTES);
    this.#spare = undefined;
    // The timer also holds the stream. Chromium would collect it, and the read would never end.
    const timer = setTimeout(() => stream.cancel(), PATIENCE_MS);
    try {
      for (let filled = 0; filled < length; ) {
        const { value, done } = await stream.read(new Uint8Array(buffer, filled, length - filled));
        if (done) throw new Error('The stream ended early.');
        buffer = value.buffer;
        filled += value.length;
      }
    } finally {
      clearTimeout(timer);
    }
    this.#keep(number, new Uint8Array(buffer, 0, length));
    await keepNewest(this.#streams, number + 1, stream, STREAMS_KEPT)?.cancel();
  }
}
