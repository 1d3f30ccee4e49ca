// The site's own files, and the workers made from them. In a one-file copy of the app they are
// embedded in the page, and nothing is fetched at all.
(() => {
  'use strict';

  /** @param {string} name */
  async function read(name) {
    const embedded = [...document.querySelectorAll('script[data-asset]')].find(
      (script) => script.getAttribute('data-asset') === name,
    );
    if (embedded) {
      const text = atob(embedded.textContent ?? '');
      const packed = new Uint8Array(text.length);
      for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
      return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream('gzip'))).arrayBuffer();
    }
    const response = await fetch(new URL(name, document.baseURI));
    if (!response.ok) throw new Error(`${name} is missing from the site (HTTP ${response.status})`);
    return response.arrayBuffer();
  }

  /**
   * Remembers what `make` gave for each name, unless it failed.
   * @template T
   * @param {(name: string) => Promise<T>} make
   * @returns {(name: string) => Promise<T>}
   */
  function once(make) {
    /** @type {Map<string, Promise<T>>} */
    const made = new Map();
    return (name) => {
      const promise = made.get(name) ?? make(name);
      made.set(name, promise);
      promise.catch(() => made.delete(name));
      return promise;
    };
  }

  const scriptUrl = once(async (name) => URL.createObjectURL(new Blob([await read(name)], { type: 'text/javascript' })));

  // Compiled once for all workers, except from file://, where each worker has an origin of its own.
  const program = once(async (name) => {
    const [glue, bytes] = await Promise.all([read(`${name}.js`), read(`${name}_bg.wasm`)]);
    const wasm = location.protocol === 'file:' ? bytes : await WebAssembly.compile(bytes);
    return { glue: new TextDecoder().decode(glue), wasm };
  });

  /** Only a worker made from a Blob inherits the page's Content-Security-Policy. */
  async function spawn() {
    const [url, first] = await Promise.all([scriptUrl('host.js'), program('worker')]);
    const worker = new Worker(url);
    worker.postMessage({ program: 'worker', ...first });
    worker.addEventListener('message', async ({ data }) => {
      if (data.wants !== 'sqlite') return;
      const loaded = await program('sqlite').catch((error) => ({ failure: String(error) }));
      worker.postMessage({ program: 'sqlite', ...loaded });
    });
    return worker;
  }

  /**
   * The files to open at once. A script that runs earlier may set `longpoleStartup` to provide them.
   * @returns {Promise<File[]>}
   */
  async function startup() {
    const provide = Reflect.get(globalThis, 'longpoleStartup');
    return provide ? provide() : [];
  }

  Reflect.set(globalThis, 'longpoleAssets', { get: read, spawn, startup, expand: async (/** @type {File[]} */ files) => ({ files, fragment: null }), wrap: async (/** @type {Uint8Array} */ data) => data });
})();
