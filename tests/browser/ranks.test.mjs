import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { binary, corpus, drop, needsCorpus, startSite } from './harness.mjs';

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'longpole-ranks-'));
const longpole = (...words) => execFileSync(binary, words, { stdio: 'pipe' }).toString();
const figure = (page, label) => page.locator('.figure', { hasText: label }).first().textContent();
const verdict = (page) => page.locator('main[data-view=ranks][aria-busy=false] .verdict h1').textContent();

let site;
let traces;
before(async () => {
  site = await startSite();
  traces = longpole('simulate', 'training', '--ranks=4', '--layers=3', '--straggler=2', '--clock-step=900', '-o', folder)
    .trim()
    .split('\n');
});
after(async () => {
  await site.close();
  fs.rmSync(folder, { recursive: true });
});

test('one drop opens an archive as eight ranks with eight collectives', needsCorpus, async () => {
  const page = await site.open();
  assert.equal(await drop(page, [corpus('other/dlrm-8-ranks.tar.gz')]), 'ready');
  await verdict(page);
  assert.match(await figure(page, 'Ranks'), /Ranks\s*8(?!\d)/);
  assert.match(await figure(page, 'Matched collectives'), /collectives\s*8(?!\d)/);
  assert.deepEqual(page.errors, []);
});

test('the straggler is named, a corrupt file is too, and what-if answers', async () => {
  const corrupt = path.join(folder, 'rank-4.json.gz');
  fs.writeFileSync(corrupt, Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3, 0xff, 0xff]));
  const page = await site.open();
  assert.equal(await drop(page, [...traces, corrupt]), 'ready');
  assert.match(await verdict(page), /^Rank 2 is the straggler/);
  assert.match(await page.locator('body').textContent(), /rank-4\.json\.gz/);
  await page.locator('[name=as-median]').selectOption('2');
  assert.match(await figure(page, 'Saved'), /ms/);
  assert.deepEqual(page.errors, []);
});

test('digests give the page the verdict that their traces give the command line', async () => {
  const digests = traces.map((trace) => `${trace}.digest`);
  traces.forEach((trace, rank) => longpole('digest', trace, '--output', digests[rank]));
  const page = await site.open();
  assert.equal(await drop(page, digests), 'ready');
  assert.equal(await verdict(page), JSON.parse(longpole('ranks', ...traces, '--json')).verdict);
  assert.deepEqual(page.errors, []);
});
