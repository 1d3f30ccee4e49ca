// Keeps one whole version of the site, so that it works offline. It fetches only the site's own
// files, and answers only for those. Traces never pass through it.
'use strict';

// scripts/finish-site fills these two in.
const VERSION = '';
const FILES = [''];

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
// Several sites may share one origin, as on GitHub Pages.
const PREFIX = `longpole ${worker.registration.scope} `;
const CACHE = PREFIX + VERSION;
const URLS = FILES.map((name) => new URL(name, worker.location.href).href);

/** All or nothing, and never from the browser's own cache, which may hold the last version. */
async function store() {
  const cache = await caches.open(CACHE);
  await cache.addAll(URLS.map((url) => new Request(url, { cache: 'no-cache' })));
}

async function takeOver() {
  const older = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all(older.map((name) => caches.delete(name)));
  await worker.clients.claim();
}

/**
 * Another tab may still need files of the version that it started with.
 * @param {MessagePort} port is told whether this version takes over
 */
async function takeOverIfAlone(port) {
  const tabs = await worker.clients.matchAll({ includeUncontrolled: true });
  const alone = tabs.filter((tab) => tab.url.startsWith(worker.registration.scope)).length <= 1;
  port.postMessage(alone);
  if (alone) await worker.skipWaiting();
}

/** @param {string} url @param {Request} request */
async function answer(url, request) {
  const stored = await caches.match(url, { cacheName: CACHE });
  if (!stored) return fetch(request);
  // Some servers redirect index.html to its folder, and a page may not come from such a response.
  return stored.redirected ? new Response(stored.body, stored) : stored;
}

worker.addEventListener('install', (event) => event.waitUntil(store()));
worker.addEventListener('activate', (event) => event.waitUntil(takeOver()));
worker.addEventListener('message', (event) => event.waitUntil(takeOverIfAlone(event.ports[0])));
worker.addEventListener('fetch', (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const url = origin + pathname.replace(/\/$/, '/index.html');
  if (event.request.method === 'GET' && URLS.includes(url)) event.respondWith(answer(url, event.request));
});
