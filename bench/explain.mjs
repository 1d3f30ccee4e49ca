// How long each view that explains a run takes to its first answer, in the browser, on the 1 GB trace.
import { drop, startSite } from '../tests/browser/harness.mjs';
import { grown } from './support/inputs.mjs';

const VIEWS = [
  'findings',
  'steps',
  'kernels',
  'kernels&group=shape',
  'breakdown',
  'launches',
  'launches&show=graphs',
  'launches&show=copies',
  'launches&show=sequences',
  'host',
  'host&by=path&tree=bottom-up',
  'health',
];

const file = process.argv[2] ?? grown(17);
const site = await startSite();
// Not the overview, which would work the findings out ahead of time.
const page = await site.open({ fragment: 'view=summary' });
await drop(page, file, 600_000);
await page.waitForTimeout(1000);
for (const view of VIEWS) {
  const milliseconds = await page.evaluate(async (fragment) => {
    const shown = () => document.querySelector('main[aria-busy=false]')?.textContent;
    const [before, began] = [shown(), performance.now()];
    location.hash = fragment;
    while (!shown() || shown() === before) await new Promise(requestAnimationFrame);
    return performance.now() - began;
  }, `view=${view}`);
  console.log(`${view}: ${milliseconds.toFixed(0)} ms`);
}
await site.close();
