// The largest files, in the browser: time to the verdict, the tab's peak memory, and their figures.
import fs from 'node:fs';
import { drop, peakMemory, startSite } from '../tests/browser/harness.mjs';
import { grown, grownExport } from './support/inputs.mjs';

/** @type {Record<string, () => string>} */
const inputs = { '1gb': () => grown(17), '10gb': () => grown(170), nsight: grownExport };

for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(inputs)) {
  const file = inputs[name]();
  const site = await startSite();
  const page = await site.open();
  await page.waitForTimeout(2500);
  const began = performance.now();
  const state = await drop(page, file, 600_000);
  const seconds = (performance.now() - began) / 1000;
  const megabytes = fs.statSync(file).size / 1e6;
  const memory = (await peakMemory(site.browser)) * 1.048576;
  console.log(`${name}: ${state} in ${seconds.toFixed(2)} s and ${memory.toFixed(0)} MB; the file is ${megabytes.toFixed(0)} MB`);
  await page.evaluate(() => (location.hash = 'view=summary'));
  await page.getByText('Marked steps').waitFor();
  console.log(`  ${(await page.locator('main').innerText()).replace(/\s+/g, ' ').match(/GPU operations .*Marked steps [\d,]+/)}`);
  await site.close();
}
