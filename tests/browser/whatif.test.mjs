import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { drop, fixture, startSite } from './harness.mjs';
import { fragment, settled } from './page-common.mjs';

let site;
before(async () => (site = await startSite()));
after(() => site.close());

async function open(place) {
  const page = await site.open({ fragment: place });
  assert.equal(await drop(page, fixture('cases/graph-branches.json')), 'ready');
  await page.locator('main[data-view=what-if][aria-busy=false]').waitFor();
  return page;
}

const verdict = (page, text) => page.locator('.verdict h1', { hasText: text }).waitFor({ timeout: 10_000 });

test('a slider predicts as it moves, and the address keeps the scenario', async () => {
  const page = await open('view=what-if');
  await page.locator('section.table[aria-label=Opportunities]').waitFor();
  const slider = page.getByRole('slider', { name: /routed/ });
  await slider.fill('0.5');
  await verdict(page, /Predicted: .* 322\sµs, not 472\sµs/);
  // The other branch caps the gain.
  await slider.fill('0.1');
  await verdict(page, /272\sµs/);
  await page.locator('section.table[aria-label="What would bound it next"]', { hasText: 'shared' }).waitFor();
  await page.waitForURL(() => fragment(page).get('scale') === '^routed$=0.1');

  const again = await open(new URL(page.url()).hash.slice(1));
  await verdict(again, /272\sµs/);
  assert.deepEqual([...page.errors, ...again.errors], []);
});

test('a slider follows one unbroken drag, and keeps its range', async () => {
  for (const [place, from, expected] of [
    ['view=what-if', 0.5, { value: '0', max: '2' }],
    ['view=what-if&scale=%5Erouted%24%3D4', 0.97, { value: '0', max: '4' }],
  ]) {
    const page = await open(place);
    const slider = page.getByRole('slider', { name: /routed/ });
    const { x, y, width, height } = await slider.boundingBox();
    await page.mouse.move(x + width * from, y + height / 2);
    await page.mouse.down();
    for (const share of [0.4, 0.2, 0]) {
      await page.mouse.move(x + width * share, y + height / 2);
      await settled(page);
    }
    assert.deepEqual(await slider.evaluate(({ value, max }) => ({ value, max })), expected);
    await verdict(page, /routed free/);
  }
});

test('a pattern that matches nothing says so, and can be put right', async () => {
  const page = await open('view=what-if&scale=nothing%3D0.5');
  assert.match(await page.locator('main').innerText(), /matches no GPU operation/);
  const field = page.getByLabel('Scale kernels');
  await field.fill('shared=4');
  await field.blur();
  await verdict(page, /572\sµs/);
});
