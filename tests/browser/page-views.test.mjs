// Every view: it draws, fits a phone, and has no serious fault by axe-core in light or dark.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { after, test } from 'node:test';
import { corpus, drop, needsCorpus, startSite } from './harness.mjs';
import { file, goTo, openSample, settled, views } from './page-common.mjs';

const AXE = createRequire(import.meta.url).resolve('axe-core/axe.min.js');
const site = await startSite();
after(() => site.close());

async function open() {
  const page = await site.open({ bypassCSP: true });
  await page.addScriptTag({ path: AXE });
  return page;
}

/** Runs every rule in light, and again in dark those that colours can break. */
function faults(page) {
  return page.evaluate(async () => {
    // A table's later rows are drawn as its first are, and would only make this slow.
    const context = { exclude: ['.row:nth-child(n+6):not(.flagged)', '.box:nth-child(n+12)', '.plot > *'] };
    const found = [];
    for (const [theme, options] of [['dark', { runOnly: ['color-contrast'] }], ['light', {}]]) {
      document.documentElement.dataset.theme = theme;
      const { violations } = await window.axe.run(context, { resultTypes: ['violations'], ...options });
      const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
      found.push(...serious.map(({ id, nodes }) => `${theme} ${id}: ${nodes[0].html.slice(0, 160)}`));
    }
    return found;
  });
}

async function overflowOnPhone(page) {
  const desktop = page.viewportSize();
  await page.setViewportSize({ width: 360, height: 740 });
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - window.innerWidth);
  await page.setViewportSize(desktop);
  return overflow;
}

async function inspect(page, name) {
  const found = [...(await faults(page)), ...(await page.locator('.failure').allInnerTexts())];
  if ((await overflowOnPhone(page)) > 0) found.push('wider than a phone');
  return found.map((fault) => `${name}: ${fault}`);
}

const inspected = new Set();

/** Inspects the views that no other test has, and the one that these files open on. */
async function inspectNewViews(page) {
  inspected.delete(await page.locator('main').getAttribute('data-view'));
  const found = [];
  const fresh = (await views(page)).filter((view) => !inspected.has(view));
  assert.ok(fresh.length > 0);
  for (const view of fresh) {
    inspected.add(view);
    await goTo(page, view);
    found.push(...(await inspect(page, view)));
  }
  assert.deepEqual([...found, ...page.errors], []);
}

test('the first screen, a refusal and the dialogs', async () => {
  const page = await open();
  await drop(page, file('empty.json', ''));
  const found = await inspect(page, 'welcome');
  for (const key of ['?', '>']) {
    await page.keyboard.press(key);
    await page.getByRole('dialog').waitFor();
    found.push(...(await inspect(page, key)));
    await page.keyboard.press('Escape');
  }
  assert.deepEqual(found, []);
});

for (const sample of ['LLM decoding', 'Two runs', 'Four ranks']) {
  test(`the views of the sample "${sample}"`, async () => {
    const page = await open();
    await openSample(page, sample);
    await inspectNewViews(page);
  });
}

test('the views of a table of batches', async () => {
  const page = await open();
  const rows = Array.from({ length: 60 }, (_, index) => [64 * (1 + (index % 10)), 1 + (index % 6)]);
  const lines = rows.map(([tokens, batch]) => `${tokens},${batch},${5 + 0.02 * tokens * batch}`);
  assert.equal(await drop(page, file('batches.csv', ['prompt_size,batch_size,prompt_time', ...lines].join('\n'))), 'ready');
  await settled(page);
  await inspectNewViews(page);
});

test('every tab of a real trace answers', needsCorpus, async () => {
  const page = await site.open();
  await drop(page, corpus('kineto/vllm-decode-rocm.json.gz'));
  for (const view of await views(page)) {
    await goTo(page, view);
    assert.deepEqual(await page.locator('.failure').allInnerTexts(), [], view);
    assert.notEqual((await page.locator('main').innerText()).trim(), '', view);
  }
  assert.deepEqual(page.errors, []);
});
