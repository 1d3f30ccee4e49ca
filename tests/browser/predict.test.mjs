import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, test } from 'node:test';
import { drop, startSite } from './harness.mjs';

let site;
before(async () => (site = await startSite()));
after(() => site.close());

const file = (name, text) => ({ name, mimeType: 'text/plain', buffer: Buffer.from(text) });

/** Batches take 5 ms, and 0.25 ms more for each decode. */
function table(name, header, slowness = 1) {
  const rows = Array.from({ length: 35 }, (_, at) => `${slowness * (5 + (at + 1) / 4)};${at + 1}`.replace('.', ','));
  return file(name, [header, ...rows].join('\n'));
}

async function type(page, name, text) {
  await page.locator(`[name=${name}]`).fill(text);
  await page.locator(`[name=${name}]`).press('Enter');
}

const shows = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

test('a table is fitted, asked and saved, and the saved model answers the same', async () => {
  const page = await site.open();
  assert.equal(await drop(page, [table('runs.csv', 'latency_ms;decode_batch_size')]), 'ready');
  await shows(page, '.verdict', '100% of batches are within 5%');
  await type(page, 'decode', '30x100');
  await shows(page, '.figure', /Latency.*12\.5 ms/s);
  await type(page, 'target-ms', '10.1');
  await shows(page, '.figure', /Most decode requests in target\s*20/);
  const saving = page.waitForEvent('download');
  await page.getByRole('button', { name: 'Save the model' }).click();
  const saved = fs.readFileSync(await (await saving).path());

  const again = await site.open({ fragment: 'view=predict&decode=30x100' });
  await drop(again, [file('model.json', saved)]);
  await shows(again, '.verdict', 'A saved model');
  await shows(again, '.figure', /Latency.*12\.5 ms/s);
  assert.deepEqual([...page.errors, ...again.errors], []);
});

test('columns that cannot be guessed are chosen in the page, and another file is the test', async () => {
  const page = await site.open();
  await drop(page, [table('a.csv', 't (ms);n'), table('b.csv', 't (ms);n', 1.25)]);
  await shows(page, '.verdict', 'No column is named like a latency');
  await page.locator('[name=latency-column]').selectOption('t (ms)');
  await shows(page, '.verdict', 'requests or tokens');
  await page.locator('[name=decode-requests-column]').selectOption('n');
  await shows(page, '.verdict', 'every 7th of 70');
  await page.locator('[name=test]').selectOption('1');
  await shows(page, '.verdict', 'mean error of 20%');
  assert.deepEqual(page.errors, []);
});
