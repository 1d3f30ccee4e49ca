// Tables, charts and controls.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { drop, fixture, startSite } from './harness.mjs';
import { fragment, goTo, settled, trace, views } from './page-common.mjs';

const site = await startSite();
after(() => site.close());

const names = (table) => table.locator('.row td:first-child .words').allInnerTexts();

async function csv(page, table) {
  const [download] = await Promise.all([page.waitForEvent('download'), table.getByRole('button', { name: 'CSV' }).click()]);
  return fs.readFileSync(await download.path(), 'utf8').trim().split('\n');
}

test('a long table scrolls, sorts, filters and exports rows that it does not hold', async () => {
  const page = await site.open({ fragment: 'view=kernels', permissions: ['clipboard-read', 'clipboard-write'] });
  await drop(page, trace('run.json', { steps: 1, kernels: 1000 }));
  const table = page.getByRole('region', { name: 'Kernels', exact: true });
  assert.equal((await names(table))[0], 'kernel_999');
  assert.ok((await names(table)).length < 100);

  await table.locator('.scroller').evaluate((scroller) => scroller.scrollTo(0, 28 * 600));
  const row = table.getByText('kernel_399', { exact: true });
  const [place, header] = [await row.boundingBox(), await table.locator('th').first().boundingBox()];
  assert.ok(Math.abs(place.y - header.y - header.height) < 8, 'the 601st row lies under the header');

  for (const order of ['descending', 'ascending']) {
    await table.getByRole('button', { name: 'Total', exact: true }).click();
    await table.locator(`th[aria-sort=${order}]`).waitFor();
  }
  await settled(page);
  await table.getByText('kernel_0', { exact: true }).waitFor();
  assert.deepEqual((await names(table)).slice(0, 2), ['kernel_0', 'kernel_1']);
  assert.equal((await csv(page, table)).length, 1001);

  await table.getByRole('searchbox').fill('KERNEL_12');
  await settled(page);
  const matching = ['kernel_12', ...Array.from({ length: 10 }, (_, digit) => `kernel_12${digit}`)];
  assert.deepEqual(await names(table), matching);
  await table.getByRole('button', { name: 'Copy' }).click();
  await page.getByText('Copied.').waitFor();
  const copied = (await page.evaluate(() => navigator.clipboard.readText())).trim().split('\n');
  assert.deepEqual(copied.slice(1).map((line) => line.split('\t')[0]), matching);
  assert.deepEqual(page.errors, []);
});

test('a full name is a click away, a tree folds, and a flame graph zooms', async () => {
  const full = 'void at::native::tiled_kernel<4, float, at::detail::Array<char*, 2> >(int, float*)';
  const page = await site.open({ fragment: 'view=kernels' });
  await drop(page, trace('run.json', { kernelName: () => full }));
  await page.locator('.row').first().hover();
  await page.getByRole('button', { name: 'Show in full' }).first().click();
  assert.equal(await page.locator('dialog pre').innerText(), full);
  await page.keyboard.press('Escape');

  await goTo(page, 'host');
  const table = page.locator('section.table').first();
  assert.ok((await names(table)).includes('cudaLaunchKernel'));
  await table.getByRole('button', { name: 'Fold', exact: true }).first().click();
  await settled(page);
  assert.ok(!(await names(table)).includes('cudaLaunchKernel'));

  const box = page.locator('.box[data-tip^="aten::op_1"]').first();
  const whole = (await page.locator('.boxes').boundingBox()).width;
  assert.ok((await box.boundingBox()).width < 0.6 * whole);
  await box.click();
  assert.ok((await box.boundingBox()).width > 0.99 * whole);
});

test('a slider keeps the focus while its answers arrive', async () => {
  const page = await site.open({ fragment: 'view=what-if&scale=kernel_3%3D0.5' });
  await drop(page, trace('run.json'));
  const slider = page.locator('input[type=range][name=scale]').first();
  const step = Number(await slider.getAttribute('step'));
  await slider.focus();
  for (let press = 0; press < 5; press++) await page.keyboard.press('ArrowRight');
  await settled(page);
  assert.ok(await slider.evaluate((field) => field === document.activeElement));
  const moved = Number((0.5 + 5 * step).toFixed(6));
  assert.equal(Number(await slider.inputValue()), moved);
  await page.waitForURL(() => fragment(page).get('scale') === `kernel_3=${moved}`);
});

test('names stay text in every view, and are no formulas in a spreadsheet', async () => {
  const page = await site.open();
  await drop(page, fixture('cases/markup-in-names.json'));
  for (const view of await views(page)) {
    await goTo(page, view);
    assert.equal(await page.locator('body img').count(), 0, view);
  }
  await goTo(page, 'kernels');
  const table = page.getByRole('region', { name: 'Kernels', exact: true });
  await table.locator('.row td').first().hover();
  assert.equal(await page.locator('#tooltip').innerText(), '</script><img src=x onerror="document.title=1">');
  assert.match((await csv(page, table))[2], /^'=1\+2,/);
  assert.equal(await page.title(), 'markup-in-names.json · Longpole');
});
