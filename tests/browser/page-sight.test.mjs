// The tabs, and that what a click opens is on screen and can be acted on.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { drop, startSite } from './harness.mjs';
import { file, fragment, goTo, opened, settled, trace, verdict } from './page-common.mjs';

const site = await startSite();
after(() => site.close());

const PHONE = { viewport: { width: 390, height: 560 }, hasTouch: true, isMobile: true };
/** Where the tracks' titles end on a wide screen. */
const GUTTER = 184;
const span = (page, name) => fragment(page).get(name)?.split('..').map(Number);

/** Waits until the top left of an element is on screen, and under nothing else. */
async function inSight(locator) {
  const isSeen = (element) => {
    const { left, top } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + 8, top + 8));
  };
  await locator.page().waitForFunction(isSeen, await locator.elementHandle());
}

/** A trace with more events than `trace` gives it. */
function extended(base, events) {
  const json = JSON.parse(base.buffer);
  return file(base.name, JSON.stringify({ ...json, traceEvents: [...json.traceEvents, ...events] }));
}

test('one trace has five tabs, and every released address lands on its view', async (t) => {
  const page = await opened(t, site, trace('run.json'));
  const main = page.getByRole('tablist', { name: 'Tabs' });
  assert.deepEqual(await main.getByRole('tab').allInnerTexts(), ['Summary', 'Timeline', 'GPU', 'Host', 'What if']);
  const homes = {
    Summary: 'path findings steps summary compare',
    Timeline: 'timeline',
    GPU: 'kernels classes breakdown graphs copies counters layers',
    Host: 'host launches sequences',
    'What if': 'what-if',
    '': 'health share',
  };
  for (const [tab, views] of Object.entries(homes)) {
    for (const view of views.split(' ')) {
      await page.evaluate((view) => (location.hash = `view=${view}`), view);
      await settled(page, view);
      assert.equal((await main.locator('[aria-selected=true]').allInnerTexts()).join(), tab, view);
    }
  }
});

test('what a click opens comes on screen', async (t) => {
  const page = await opened(t, site, trace('run.json', { kernels: 20 }), { fragment: 'view=kernels', viewport: { width: 1200, height: 560 } });
  await t.test("a kernel's detail", async () => {
    await page.getByRole('region', { name: 'Kernels', exact: true }).getByRole('button', { name: 'kernel_2', exact: true }).click();
    await inSight(page.getByRole('heading', { name: 'kernel_2', exact: true }));
  });
  await t.test('a refusal', async () => {
    await page.evaluate(() => scrollTo(0, 1e4));
    await drop(page, file('empty.json', ''));
    await inSight(page.locator('.notices'));
  });
  await t.test("an opportunity's verdict", async () => {
    await goTo(page, 'what-if');
    await page.getByRole('region', { name: 'Opportunities' }).locator('.row').last().click();
    await settled(page);
    await inSight(page.locator('.verdict'));
  });
});

test('on a phone, a tapped event opens on screen, and chips show how names differ', async (t) => {
  const names = ['a', 'b'].map((run) => `a-long-name-that-both-of-the-runs-have-${run}.json`);
  const page = await opened(t, site, names.map((name) => trace(name)), { fragment: 'view=timeline', ...PHONE });
  await t.test('chips', async () => assert.deepEqual(await page.locator('.chip .name').allInnerTexts(), ['a.json', 'b.json']));
  await t.test('the drawer', async () => {
    await page.locator('.timeline canvas').tap({ position: { x: 200, y: 76 } });
    await inSight(page.locator('.timeline-panel h3'));
  });
});

test('a long name is not cut where there is room to scroll', async (t) => {
  const kernelName = (index) => `triton_poi_fused_add_mul_rsqrt_to_copy_view_${index}`;
  const page = await opened(t, site, trace('run.json', { kernelName }), { fragment: 'view=kernels', viewport: { width: 1100, height: 800 } });
  const name = page.getByRole('region', { name: 'Kernels', exact: true }).locator('.row .words').first();
  assert.equal(await name.evaluate((words) => words.scrollWidth - words.clientWidth), 0);
});

test("what if's fields keep the focus after Enter, and lose what Back undid", async (t) => {
  const page = await opened(t, site, trace('run.json'), { fragment: 'view=what-if' });
  const field = page.getByLabel('Scale kernels');
  await field.focus();
  await page.keyboard.type('kernel_3=0.5\n');
  await page.locator('.timeline').waitFor();
  await settled(page);
  await page.keyboard.type('jk');
  assert.equal(await field.inputValue(), 'kernel_3=0.5\njk');
  await page.goBack();
  await page.locator('.timeline').waitFor({ state: 'detached' });
  assert.equal(await field.inputValue(), '');
});

test('a prediction has a zoom of its own, and an area of it makes the recorded steps the window', async (t) => {
  // Six queued steps, each one kernel of 1,000 µs from 10 µs on. Halved, steps 2 and 3 fill 1,010 to 2,010 µs.
  const traceEvents = [0, 1, 2, 3, 4, 5].flatMap((step) => [
    { ph: 'X', cat: 'cuda_runtime', name: 'cudaLaunchKernel', pid: 1, tid: 1, ts: 1000 + step, dur: 1, args: { correlation: step + 1 } },
    { ph: 'X', cat: 'kernel', name: 'kernel', pid: 0, tid: 7, ts: 1010 + 1000 * step, dur: 1000, args: { correlation: step + 1 } },
  ]);
  const page = await opened(t, site, file('run.json', JSON.stringify({ traceEvents })), { fragment: 'view=timeline&zoom=100..900' });
  await goTo(page, 'what-if');
  await page.getByLabel('Scale kernels').fill('kernel=0.5');
  await page.getByLabel('Scale kernels').blur();
  await t.test('zoom', () => assert.equal(fragment(page).get('zoom'), null));
  await t.test('area', async () => {
    await page.getByLabel('Filter tracks').fill('predicted stream');
    await page.locator('.timeline canvas').scrollIntoViewIfNeeded();
    await settled(page);
    const { x, y, width } = await page.locator('.timeline canvas').boundingBox();
    // Under the ruler and the two sources' headings.
    const at = (micros) => [x + GUTTER + ((micros / 6010 + 0.01) / 1.02) * (width - GUTTER), y + 110];
    await page.mouse.move(...at(1030));
    await page.mouse.down();
    await page.mouse.move(...at(2010), { steps: 3 });
    await page.mouse.up();
    await page.getByRole('button', { name: 'Make it the window' }).click();
    await page.waitForURL(/span=/);
    assert.deepEqual(span(page, 'span'), [2_010_000, 4_010_000]);
  });
});

test('a double click low in the timeline fits its event, and keys make an area between marks', async (t) => {
  const streams = Array.from({ length: 30 }, (_, index) => ({
    ph: 'X', cat: 'kernel', name: `side_${index}`, pid: index + 1, tid: 7, ts: 1040, dur: 30, args: { device: index + 1, stream: 7 },
  }));
  const page = await opened(t, site, extended(trace('run.json'), streams), { fragment: 'view=timeline' });
  await t.test('double click', async () => {
    const { x, y, width, height } = await page.locator('.timeline canvas').boundingBox();
    await page.mouse.dblclick(x + GUTTER + (width - GUTTER) / 2, y + height - 40, { delay: 100 });
    await page.waitForURL(() => span(page, 'zoom')?.[0] === 37_000);
    assert.deepEqual(span(page, 'zoom'), [37_000, 73_000]);
  });
  await t.test('marks', async () => {
    await page.evaluate(() => (location.hash = 'view=timeline&mark=6000..7000&mark=50000..52000'));
    await settled(page);
    await page.keyboard.press('b');
    await page.waitForURL(/area=6000\.\.52000/);
  });
});

test('the window bar counts steps one way, and reaches every occurrence of every range', async (t) => {
  const range = (name, ts) => ({ ph: 'X', cat: 'user_annotation', name, pid: 1, tid: 2, ts, dur: 0.05 });
  const ranges = Array.from({ length: 600 }, (_, index) => range(`range_${index}`, 1000 + index / 10));
  const base = trace('run.json');
  const renumbered = file(base.name, base.buffer.toString().replaceAll('ProfilerStep#', 'ProfilerStep#10'));
  const page = await opened(t, site, extended(renumbered, [...ranges, range('range_99', 1070)]), { fragment: 'view=kernels' });
  await t.test('steps', async () => {
    await page.getByLabel('From step').selectOption({ label: 'From step 1' });
    await settled(page);
    assert.equal(fragment(page).get('start-iter'), '101');
    assert.match(await verdict(page), /8 kernels/);
  });
  await t.test('ranges', async () => {
    await page.getByLabel('Find a range').fill('_99');
    await page.getByLabel('Range', { exact: true }).selectOption('range_99');
    await page.getByRole('button', { name: 'Next occurrence' }).click();
    await page.waitForURL(() => fragment(page).get('range') === 'range_99:1');
  });
});

test('help opens at its title in a short window', async (t) => {
  const page = await opened(t, site, trace('run.json'), { viewport: { width: 700, height: 400 } });
  await page.keyboard.press('?');
  await inSight(page.getByRole('heading', { name: 'Keys' }));
});
