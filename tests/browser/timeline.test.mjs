import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { drop, startSite } from './harness.mjs';
import { fragment } from './page-common.mjs';

const site = await startSite();
after(() => site.close());

const event = (cat, name, [pid, tid], start, dur, args) => ({ ph: 'X', cat, name, pid, tid, ts: 1e6 + start, dur, args });
const kernel = (name, stream, start, dur) => event('kernel', name, [0, stream], start, dur, { stream, correlation: 1 });
// One replay, 1,000 µs in all. Its short branch has 400 µs to spare.
const traceEvents = [
  event('python_function', 'model.py(7): forward', [9, 9], 0, 90, {}),
  event('cuda_runtime', 'cudaGraphLaunch', [9, 9], 0, 50, { correlation: 1 }),
  kernel('head', 7, 100, 100),
  kernel('long_branch', 7, 200, 600),
  kernel('short_branch', 8, 200, 200),
  kernel('tail', 7, 800, 200),
];
const trace = { name: 'fork.json', mimeType: 'application/json', buffer: Buffer.from(JSON.stringify({ traceEvents })) };

/** The middles of the first lanes on a wide screen, and where the tracks' titles end. */
const ROWS = { minimap: 12, ruler: 38, path: 60, stream7: 84, stream8: 112 };
const GUTTER = 184;

async function open(place, options) {
  const page = await site.open({ fragment: place, reducedMotion: 'reduce', ...options });
  page.setDefaultTimeout(10_000);
  assert.equal(await drop(page, trace), 'ready');
  return page;
}

const param = (page, name) => fragment(page).get(name);
const zoom = (page) => (param(page, 'zoom') ?? '-10000..1010000').split('..').map(Number);
const heading = (page, hasText) => page.locator('.timeline-panel h3', { hasText }).waitFor();
const fact = (page, label) => page.locator(`.timeline-panel dt:text-is("${label}") + dd`).innerText();

/** Does `act`, and waits for the parameter to change. */
async function changing(page, name, act) {
  const before = param(page, name);
  await act();
  await page.waitForURL(() => param(page, name) !== before);
  return param(page, name);
}

/** Where a time in microseconds lies on the screen, in one of `ROWS`. */
async function at(page, time, row) {
  await page.locator('.timeline canvas').scrollIntoViewIfNeeded();
  const box = await page.locator('.timeline canvas').boundingBox();
  const [start, end] = zoom(page);
  return [box.x + GUTTER + ((time * 1000 - start) / (end - start)) * (box.width - GUTTER), box.y + row];
}

async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 3 });
  await page.mouse.up();
}

/** Waits until the canvas has a tone of the stylesheet at a point of the screen. */
function painted(page, point, tone) {
  const hasTone = ([[x, y], tone]) => {
    const canvas = document.querySelector('.timeline canvas');
    const { left, top } = canvas.getBoundingClientRect();
    const pixel = canvas.getContext('2d').getImageData(x - left, y - top, 1, 1).data.slice(0, 3);
    const colour = [...pixel].map((channel) => channel.toString(16).padStart(2, '0')).join('');
    return getComputedStyle(canvas).getPropertyValue(`--${tone}`).trim() === `#${colour}`;
  };
  return page.waitForFunction(hasTone, [point, tone]);
}

test('drop, read the verdict, zoom and select a graph kernel, with no request but for the page', async () => {
  const page = await open('');
  assert.match(await page.locator('.verdict h1').innerText(), /GPU-bound/);
  const requested = page.requests.length;
  await page.mouse.move(...(await at(page, 500, ROWS.stream7)));
  await page.locator('#tooltip', { hasText: 'long_branch' }).waitFor();
  await changing(page, 'zoom', () => page.keyboard.press('w'));
  const [start, end] = zoom(page);
  assert.ok(end - start < 800_000 && Math.abs((start + end) / 2 - 500_000) < 2000);

  await page.mouse.click(...(await at(page, 300, ROWS.stream8)));
  await heading(page, /short_branch.*Graph kernel/);
  assert.match(await fact(page, 'Launched by'), /cudaGraphLaunch\s+recorded/);
  assert.equal(await fact(page, 'Slack'), '400 µs');
  await page.getByRole('button', { name: 'model.py(7): forward' }).waitFor();
  // Spare workers start from blobs, which are in memory.
  assert.deepEqual(page.requests.slice(requested).filter((url) => !url.startsWith('blob:')), []);
  assert.deepEqual(page.requests.filter((url) => !url.startsWith(site.url) && !/^(blob|data):/.test(url)), []);
  assert.deepEqual(page.errors, []);
});

test('keys step along the path and to the launch, search wraps round, and the URL restores it all', async () => {
  const page = await open('view=timeline');
  for (const [key, title] of [['p', /^Launch/], ['p', 'head'], ['p', 'long_branch'], ['.', 'tail'], ['[', 'cudaGraphLaunch'], [']', 'head']]) {
    await page.keyboard.press(key);
    await heading(page, title);
  }
  await page.keyboard.press('/');
  await page.getByLabel('Search events').fill('BRANCH');
  for (const [key, tally, title] of [['Enter', '1 of 2', 'short'], ['Enter', '2 of 2', 'long'], ['Enter', '1 of 2', 'short'], ['Shift+Enter', '2 of 2', 'long']]) {
    await page.keyboard.press(key);
    await page.getByText(tally).waitFor();
    await heading(page, title);
  }
  await page.keyboard.press('Escape');
  assert.equal(await changing(page, 'mark', () => page.keyboard.press('Shift+M')), '200000..800000');

  const again = await open(new URL(page.url()).hash.slice(1));
  await heading(again, 'long_branch');
  await again.getByText('2 found').waitFor();
  assert.equal(again.url(), page.url());
  assert.deepEqual([...page.errors, ...again.errors], []);
});

test('an area has statistics of its own tracks, and can become the window', async () => {
  const page = await open('view=timeline');
  const [from, to] = [await at(page, 300, ROWS.stream7), await at(page, 900, ROWS.stream7)];
  const area = await changing(page, 'area', () => drag(page, from, to));
  const [start, end] = area.split('..').map(Number);
  assert.ok(Math.abs(start - 300_000) < 1500 && Math.abs(end - 900_000) < 1500, area);
  assert.deepEqual(await page.locator('.timeline-panel td:first-child').allInnerTexts(), ['long_branch', 'tail']);
  assert.equal(await changing(page, 'span', () => page.getByRole('button', { name: 'Make it the window' }).click()), area);
  assert.deepEqual(page.errors, []);
});

test('the path is lit, tracks pin, colours follow slack and the theme, and the picture saves', async () => {
  const page = await open('view=timeline');
  await painted(page, await at(page, 710, ROWS.path), 'tone-compute');
  await painted(page, await at(page, 710, ROWS.stream7 + 10), 'path');
  await painted(page, await at(page, 380, ROWS.stream8 + 10), 'panel');
  await page.getByRole('button', { name: 'Slack' }).click();
  await painted(page, await at(page, 710, ROWS.stream7), 'tone-bad');

  const { x, y } = await page.locator('.timeline canvas').boundingBox();
  await page.mouse.click(x + GUTTER - 12, y + ROWS.stream8);
  await painted(page, await at(page, 380, ROWS.path), 'tone-first');
  await page.emulateMedia({ colorScheme: 'dark' });
  await page.locator('html[data-theme=dark]').waitFor();
  await painted(page, await at(page, 710, ROWS.path), 'panel');

  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('button', { name: 'Save the timeline as PNG' }).click()]);
  assert.equal(fs.readFileSync(await download.path()).subarray(1, 4).toString(), 'PNG');
  assert.deepEqual(page.errors, []);
});

test('on a phone, a pinch zooms and a drag pans', async () => {
  const page = await open('view=timeline', { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true });
  const session = await page.context().newCDPSession(page);
  const y = (await page.locator('.timeline canvas').boundingBox()).y + 120;
  async function touch(...moments) {
    for (const [index, fingers] of [...moments, []].entries()) {
      const type = index === 0 ? 'touchStart' : fingers.length ? 'touchMove' : 'touchEnd';
      await session.send('Input.dispatchTouchEvent', { type, touchPoints: fingers.map((x, id) => ({ x, y, id })) });
    }
  }
  await changing(page, 'zoom', () => touch([170, 220], [145, 245], [95, 295]));
  const [start, end] = zoom(page);
  assert.ok(Math.abs((end - start) / (1_020_000 / 4) - 1) < 0.05, `${start}..${end}`);
  await changing(page, 'zoom', () => touch([250], [200], [150]));
  assert.ok(zoom(page)[0] > start + (end - start) / 5);
  assert.deepEqual(page.errors, []);
});
