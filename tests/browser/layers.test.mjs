import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { corpus, drop, needsCorpus, startSite } from './harness.mjs';

const site = await startSite();
after(() => site.close());

const drawn = (page, view) => page.locator(`main[data-view=${view}][aria-busy=false]`).waitFor();

/** Six steps through eight layers, with `extra` microseconds in the attention of layer 5. */
function run(name, extra) {
  const layer = ['rms_norm', 'gemm_qkv', 'flash_attention', 'gemm_out', 'rms_norm', 'gemm_up', 'silu', 'gemm_down'];
  const traceEvents = [];
  let ts = 1000;
  for (let step = 1; step <= 6; step++) {
    const [start, host] = [ts, { ph: 'X', pid: 100, tid: 100 }];
    traceEvents.push({ ...host, cat: 'cuda_runtime', name: 'cudaGraphLaunch', ts: ts + 1, dur: 2, args: { correlation: step } });
    Array(8).fill(layer).flat().forEach((kernel, position) => {
      const dur = 20 + ((step * position) % 3) / 4 + (position === 42 ? extra : 0);
      traceEvents.push({ ph: 'X', cat: 'kernel', name: kernel, pid: 0, tid: 7, ts: ts + 4, dur, args: { correlation: step } });
      ts += dur + 1;
    });
    ts += 5;
    traceEvents.push({ ...host, cat: 'user_annotation', name: `ProfilerStep#${step}`, ts: start, dur: ts - start });
  }
  return { name, mimeType: 'application/json', buffer: Buffer.from(JSON.stringify({ traceEvents })) };
}

test('two runs open on their comparison, which names the layer and saves a workbook', async () => {
  const page = await site.open();
  await drop(page, [run('before.json', 0), run('after.json', 300)]);
  await drawn(page, 'compare');
  assert.match(await page.locator('.verdict h1').innerText(), /after is 300 µs .* slower.*layer 5's flash_attention/);
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('button', { name: 'Workbook' }).click()]);
  assert.equal(fs.readFileSync(await download.path()).toString('latin1', 0, 2), 'PK');
  assert.deepEqual(page.errors, []);
});

test('closing a file that is not compared leaves the comparison as it was', async () => {
  const page = await site.open({ fragment: 'view=compare&name1=main&window1=1..4' });
  await drop(page, [run('a.json', 0), run('b.json', 300), run('c.json', 0)]);
  await drawn(page, 'compare');
  await page.getByRole('button', { name: 'Close c.json' }).click();
  await page.getByLabel('Trace A').getByRole('option', { name: 'c.json' }).waitFor({ state: 'detached' });
  assert.match(await page.locator('.verdict').innerText(), /From 4 steps of main/);
});

test('the layer view flags the slow layer and opens it', async () => {
  const page = await site.open({ fragment: 'view=layers' });
  await drop(page, [run('slow.json', 300)]);
  await drawn(page, 'layers');
  assert.match(await page.locator('.verdict h1').innerText(), /^8 layers.*layer 5 takes/);
  await page.locator('select[name=open-layer]').selectOption('5');
  await page.locator('section.table[aria-label="Kernels of layer 5"]').waitFor();
  assert.deepEqual(page.errors, []);
});

test('an open capture trace names graph kernels without being asked', needsCorpus, async () => {
  const page = await site.open({ fragment: 'view=layers' });
  await drop(page, ['', '.capture'].map((kind) => corpus(`kineto/vllm-decode-rocm${kind}.json.gz`)));
  await page.getByText('421 have an operator and 421 have shapes').waitFor();
});
