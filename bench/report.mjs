// The size of the site and of a report, and the time to write and to open that report.
// Usage: node bench/report.mjs [TRACE...]     The default is the two vLLM runs of the corpus.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import zlib from 'node:zlib';
import { binary, corpus, dist, launch } from '../tests/browser/harness.mjs';

const megabytes = (bytes) => `${(bytes / 1e6).toFixed(2)} MB`;

async function seconds(work) {
  const began = performance.now();
  await work();
  return `${((performance.now() - began) / 1000).toFixed(2)} s`;
}

for (const name of ['app_bg.wasm', 'worker_bg.wasm', 'sqlite_bg.wasm', 'longpole.html']) {
  const bytes = fs.readFileSync(path.join(dist, name));
  console.log(`${name}: ${megabytes(bytes.length)}, ${megabytes(zlib.gzipSync(bytes).length)} gzipped`);
}

const given = process.argv.slice(2);
const traces = given.length ? given : ['a', 'b'].map((run) => corpus(`kineto/vllm-3090-${run}.json.gz`));
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'longpole-bench-'));
const report = path.join(folder, 'report.html');
const browser = await launch();
try {
  for (const options of [[], ['--skip-python']]) {
    const written = await seconds(() => execFileSync(binary, ['report', ...traces, ...options, '-o', report], { stdio: 'pipe' }));
    const page = await browser.newPage({ offline: true });
    const opened = await seconds(async () => {
      await page.goto(pathToFileURL(report).href);
      await page.waitForSelector('body[data-state=ready]', { timeout: 300_000 });
    });
    await page.close();
    console.log(`${['report', ...options].join(' ')}: ${megabytes(fs.statSync(report).size)}, written in ${written}, ready in ${opened}`);
  }
} finally {
  await browser.close();
  fs.rmSync(folder, { recursive: true });
}
