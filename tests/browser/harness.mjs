// Serves the built site on loopback and opens it in Chromium, for tests and benchmarks.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { chromium } from 'playwright-core';

export const root = path.resolve(import.meta.dirname, '../..');
export const dist = path.resolve(process.env.DIST ?? path.join(root, 'dist'));
export const binary = path.resolve(process.env.LONGPOLE ?? path.join(root, 'target/release/longpole'));

const TYPES = {
  '.css': 'text/css',
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.png': 'image/png',
  '.svg': 'image/svg+xml',
  '.wasm': 'application/wasm',
  '.webmanifest': 'application/manifest+json',
};

/** A file of the corpus of real traces, which lies beside the checkout. */
export const corpus = (name) => path.join(root, '../shared/corpus', name);
export const fixture = (name) => path.join(root, 'tests', name);

/** Options for `test` that skip it, saying why, when the corpus is not there. */
export const needsCorpus = { skip: !fs.existsSync(corpus('.')) && '../shared/corpus is not there' };

/** Serves `folder` under `base` with no special headers. */
export async function serve(folder = dist, base = '/') {
  const server = http.createServer((request, response) => {
    const wanted = new URL(request.url, 'http://localhost').pathname;
    const file = path.join(folder, wanted.slice(base.length) || 'index.html');
    if (!wanted.startsWith(base) || !fs.existsSync(file)) return response.writeHead(404).end();
    response.writeHead(200, { 'content-type': TYPES[path.extname(file)] ?? 'application/octet-stream' });
    response.end(fs.readFileSync(file));
  });
  await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}${base}`, close };
}

/**
 * Benchmarks get Chromium as users have it. A test's tab lives for seconds, and most of its cost would be a browser
 * window and optimising the WebAssembly. So tests prefer the headless shell, and optimise only the hottest code.
 */
export function launch() {
  const isTest = !!process.env.NODE_TEST_CONTEXT;
  const names = [...(isTest ? ['chromium-headless-shell'] : []), 'chromium', 'chromium-browser', 'google-chrome'];
  const find = names.map((name) => `command -v ${name}`).join(' || ');
  const executablePath = process.env.CHROMIUM ?? execFileSync('sh', ['-c', find]).toString().trim();
  const args = ['--disable-quic', ...(isTest ? ['--js-flags=--wasm-tiering-budget=1000000000'] : [])];
  return chromium.launch({ executablePath, args });
}

/** A server and a browser. `open` gives a fresh tab on the empty page; call `close` when done. */
export async function startSite({ folder = dist, base = '/' } = {}) {
  const [server, browser] = await Promise.all([serve(folder, base), launch()]);
  return {
    url: server.url,
    browser,
    /** The tab's `errors` are its uncaught exceptions and console errors, and `requests` its URLs. */
    async open({ fragment = '', ...options } = {}) {
      const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, serviceWorkers: 'block', ...options });
      const page = Object.assign(await context.newPage(), { errors: [], requests: [] });
      page.on('pageerror', (error) => page.errors.push(String(error)));
      page.on('console', (message) => message.type() === 'error' && page.errors.push(message.text()));
      context.on('request', (request) => page.requests.push(request.url()));
      await page.goto(server.url + (fragment && `#${fragment}`));
      await page.locator('input[type=file]').first().waitFor({ state: 'attached' });
      return page;
    },
    async close() {
      await browser.close();
      server.close();
    },
  };
}

/** Opens files (paths, or `{name, mimeType, buffer}`), and returns the state reached: `ready` or `error`. */
export async function drop(page, files, timeout = 120_000) {
  await page.evaluate(() => {
    window.settled = new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        const { state } = document.body.dataset;
        if (state === 'ready' || state === 'error') resolve(state);
      });
      observer.observe(document.body, { attributeFilter: ['data-state'] });
    });
  });
  await page.locator('input[type=file]').first().setInputFiles(files);
  return (await page.waitForFunction(() => window.settled, null, { timeout })).jsonValue();
}

/** The largest memory that any tab of `browser` has had, in MiB. Linux only. */
export async function peakMemory(browser) {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send('SystemInfo.getProcessInfo');
  const status = (process) => fs.readFileSync(`/proc/${process.id}/status`, 'utf8');
  const peaks = processInfo.filter((process) => process.type === 'renderer').map((tab) => /VmHWM:\s+(\d+)/.exec(status(tab))[1]);
  return Math.round(Math.max(...peaks) / 1024);
}
