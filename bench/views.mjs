// On the 1 GB trace: each view's first answer, and the tab's memory over twenty opens and closes.
import fs from 'node:fs';
import { drop, startSite } from '../tests/browser/harness.mjs';
import { settled, views } from '../tests/browser/page-common.mjs';
import { grown, realTrace } from './support/inputs.mjs';

const site = await startSite();

const page = await site.open();
await drop(page, grown(17));
const began = performance.now();
await settled(page);
console.log(`findings, after the verdict: ${(performance.now() - began).toFixed(0)} ms`);
for (const view of [...(await views(page)).slice(1), 'graphs', 'copies', 'counters', 'sequences']) {
  const asked = performance.now();
  await page.evaluate((name) => (location.hash = `view=${name}`), view);
  await settled(page, view);
  console.log(`${view}: ${(performance.now() - asked).toFixed(0)} ms`);
}
await page.context().close();

async function residentMebibytes() {
  const { processInfo } = await (await site.browser.newBrowserCDPSession()).send('SystemInfo.getProcessInfo');
  const resident = (tab) => /VmRSS:\s+(\d+)/.exec(fs.readFileSync(`/proc/${tab.id}/status`, 'utf8'))[1] / 1024;
  return Math.round(Math.max(...processInfo.filter(({ type }) => type === 'renderer').map(resident)));
}

const fresh = await site.open();
const sizes = [];
for (let round = 0; round < 20; round++) {
  await drop(fresh, realTrace);
  await fresh.getByRole('button', { name: /^Close/ }).first().click();
  await fresh.waitForTimeout(300);
  sizes.push(await residentMebibytes());
}
console.log(`MiB after each of twenty opens and closes of vllm-graphs-gb10: ${sizes.join(' ')}`);
await site.close();
