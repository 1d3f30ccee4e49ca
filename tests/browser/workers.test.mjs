// Workers: Nsight exports in the browser, and what a crash costs.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { after, test } from 'node:test';
import zlib from 'node:zlib';
import { corpus, drop, fixture, needsCorpus, startSite } from './harness.mjs';
import { file, goTo, settled, trace, verdict } from './page-common.mjs';

const site = await startSite();
after(() => site.close());

const count = (number) => number.toLocaleString('en');
const asksForSqlite = (page) => page.requests.some((url) => url.includes('sqlite'));

/** The summary view's text for each open trace. */
async function summaries(page) {
  await page.evaluate(() => (location.hash = 'view=summary'));
  await settled(page, 'summary');
  return (await page.locator('main').innerText()).replace(/\s+/g, ' ');
}

test('every Nsight export gives the reference figures, gzipped or not', needsCorpus, async () => {
  const exports = Object.entries(JSON.parse(fs.readFileSync(corpus('expected.json')))).filter(([name]) => name.endsWith('.sqlite'));
  assert.ok(exports.length > 0);
  for (const [index, [name, wanted]] of exports.entries()) {
    const page = await site.open();
    assert.equal(await drop(page, index % 2 ? file('export', zlib.gzipSync(fs.readFileSync(corpus(name)))) : corpus(name)), 'ready');
    const text = await summaries(page);
    for (const shown of [
      `GPU operations ${count(wanted.gpu_ops)} ${count(wanted.linked_ops)} linked`,
      `Kernels ${count(wanted.kernels)} ${count(wanted.kernel_ns)} ns`,
      `${count(wanted.busy_ns)} ns Graph launches ${count(wanted.graph_launches)} ${count(wanted.graph_ops)} operation`,
      `Marked steps ${count(wanted.marked_steps)}`,
    ]) {
      assert.ok(text.includes(shown), `${name}: "${shown}" is not in "${text}"`);
    }
    assert.deepEqual(page.errors, []);
    await page.close();
  }
});

test("other profilers' files and the public recordings give their reference figures and a review", needsCorpus, async () => {
  const listed = ['formats-expected.json', 'recordings/expected.json'].flatMap((name) => Object.entries(JSON.parse(fs.readFileSync(corpus(name)))));
  assert.ok(listed.length > 20);
  const page = await site.open();
  for (const [name, wanted] of listed) {
    assert.equal(await drop(page, corpus(name)), 'ready', name);
    await goTo(page, 'review');
    assert.match(await verdict(page), /bound|Level|No verdict/, name);
    const text = await summaries(page);
    const shown = {
      gpu_ops: (value) => `GPU operations ${value} `,
      linked_ops: (value) => ` ${value} linked`,
      kernels: (value) => `Kernels ${value} `,
      kernel_ns: (value) => ` ${value} ns`,
      busy_ns: (value) => ` ${value} ns Graph launches`,
      graph_launches: (value) => `Graph launches ${value} `,
      marked_steps: (value) => `Marked steps ${value}`,
    };
    for (const [key, words] of Object.entries(shown).filter(([key]) => key in wanted)) {
      assert.ok(text.includes(words(count(wanted[key]))), `${name}: ${key} is not ${wanted[key]} in "${text}"`);
    }
    await page.getByRole('button', { name: /^Close / }).click();
    await page.waitForSelector('body[data-state=empty]');
  }
  assert.deepEqual(page.errors, []);
  await page.close();
});

test('SQLite is fetched only when a database arrives, and a corrupt one is named', async () => {
  const page = await site.open();
  await drop(page, fixture('cases/graph-chain.json'));
  assert.equal(asksForSqlite(page), false);
  assert.equal(await drop(page, file('run.sqlite', 'SQLite format 3\0 and nothing of the kind')), 'error');
  await page.getByText('corrupt or cut short').waitFor();
  assert.equal(asksForSqlite(page), true);
});

/** A tab that takes the machine for one of `cores`, and lists the jobs that it gives its workers. */
async function withCores(cores) {
  const page = await site.open();
  await page.evaluate((value) => {
    Object.defineProperty(navigator, 'hardwareConcurrency', { value });
    const post = Worker.prototype.postMessage;
    window.jobs = [];
    Worker.prototype.postMessage = function (message, moved) {
      window.jobs.push(message.job);
      post.call(this, message, moved);
      if (message.job === 'scan') window.onScan?.(this);
    };
  }, cores);
  return page;
}

test('spare cores scan a large file, to the same figures, and one that crashes is reported', async (t) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'longpole-'));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  const large = path.join(folder, 'large.json');
  fs.writeFileSync(large, trace('', { steps: 30, kernels: 1000, kernelName: (index) => `kernel_${index % 9}` }).buffer);
  const page = await withCores(5);
  assert.equal(await drop(page, large), 'ready');
  assert.equal(await page.evaluate(() => window.jobs.filter((job) => job === 'scan').length), 3);
  const text = await summaries(page);
  assert.ok(text.includes(`30,000 linked`) && text.includes(`Kernels 30,000 ${count(30 * 500_500 * 1000)} ns`), text);

  await page.evaluate(() => {
    window.onScan = (worker) => setTimeout(() => worker.dispatchEvent(new ErrorEvent('error', { message: 'a fault' })));
  });
  assert.equal(await drop(page, large), 'error');
  await page.getByText('its worker stopped (a fault)').waitFor();
  assert.deepEqual(page.errors, []);
  await page.close();
});

test('a worker that crashes is reported, and the other trace stays open', async () => {
  const page = await site.open();
  await drop(page, trace('sound.json'));
  const before = await verdict(page);
  const others = new Set(await Promise.all(page.workers().map(async (worker) => (await worker.evaluate('!!documents').catch(() => false)) && worker)));
  await drop(page, trace('doomed.json', { kernels: 9 }));
  for (const worker of page.workers().filter((worker) => !others.has(worker))) {
    await worker.evaluate('documents && (documents.answer = () => { throw new WebAssembly.RuntimeError("unreachable") }, 0)').catch(() => {});
  }
  await page.evaluate(() => (location.hash = 'doc=1&view=kernels'));
  await page.getByText('doomed.json closed, because its worker ran out of memory').waitFor();
  await page.evaluate(() => (location.hash = 'view=review'));
  await settled(page, 'review');
  assert.equal(await verdict(page), before);
});

test('a file of many blocks reads whole, with streams and in a browser that has none', async () => {
  const [steps, kernels] = [400, 40];
  const long = trace('long.json', { steps, kernels });
  assert.ok(long.buffer.length > 5 << 20);
  for (const script of ['', 'delete Blob.prototype.stream']) {
    const page = await site.open();
    // The first two workers are the ones that a drop takes.
    while (page.workers().length < 2) await page.waitForEvent('worker');
    await Promise.all(page.workers().slice(0, 2).map((worker) => worker.evaluate(script)));
    assert.equal(await drop(page, long), 'ready');
    const nanoseconds = (1000 * steps * kernels * (kernels + 1)) / 2;
    assert.match(await summaries(page), new RegExp(`Kernels ${count(steps * kernels)} ${count(nanoseconds)} ns`));
    await page.close();
  }
});
