// Times the page from the drop of a 5,000-row benchmark to its scored model. The target is under 2 s.
import { corpus, drop, startSite } from '../tests/browser/harness.mjs';

const RUNS = 5;

const site = await startSite();
try {
  const seconds = [];
  let verdict = '';
  for (let run = 0; run < RUNS; run++) {
    const page = await site.open();
    await page.waitForTimeout(2500);
    const start = performance.now();
    await drop(page, [corpus('latency/l4-hybrid.json.gz')]);
    verdict = await page.locator('.verdict h1', { hasText: 'mean error' }).innerText();
    seconds.push((performance.now() - start) / 1000);
    await page.context().close();
  }
  seconds.sort((a, b) => a - b);
  const [best, median, worst] = [0, RUNS >> 1, RUNS - 1].map((at) => seconds[at].toFixed(2));
  console.log(`5,000 rows, drop to fitted model: ${median} s (${best} to ${worst} in ${RUNS} runs). ${verdict}`);
} finally {
  await site.close();
}
