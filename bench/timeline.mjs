// Pans and zooms the 1 GB trace: the main thread's work for each frame, and its longest task from the drop on.
import { drop, startSite } from '../tests/browser/harness.mjs';
import { grown } from './support/inputs.mjs';

const file = process.argv[2] ?? grown(17);
const site = await startSite();
const page = await site.open();
await page.waitForTimeout(2500);

await page.evaluate(() => {
  const seen = Object.assign(window, { longest: 0, verdictAt: 0, readyAt: 0 });
  new PerformanceObserver((tasks) => {
    seen.longest = Math.max(seen.longest, ...tasks.getEntries().map((task) => task.duration));
  }).observe({ type: 'longtask' });
  new MutationObserver(() => {
    if (document.querySelector('.verdict')) seen.verdictAt ||= performance.now();
    if (document.body.dataset.state === 'ready') seen.readyAt ||= performance.now();
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ['data-state'] });
});
await drop(page, file, 600_000);
const firstFrame = await page.evaluate('readyAt - verdictAt');
await page.evaluate(() => (location.hash = 'view=timeline'));
await page.locator('.timeline.tall canvas').waitFor();
await page.waitForTimeout(3000);

/**
 * Turns the wheel once a frame.
 * @param {WheelEventInit} turn
 * @param {number} frames
 */
const wheel = (turn, frames) =>
  page.locator('.timeline canvas').evaluate(
    async (canvas, { turn, frames }) => {
      for (let frame = 0; frame < frames; frame++) {
        canvas.dispatchEvent(new WheelEvent('wheel', { ...turn, clientX: 800, clientY: 400, bubbles: true, cancelable: true }));
        await new Promise(requestAnimationFrame);
      }
    },
    { turn, frames },
  );

await site.browser.startTracing(page, { categories: ['devtools.timeline', 'disabled-by-default-devtools.timeline'] });
// First with the GPU on screen, then with the screen full of Python frames.
for (const scrollTop of [0, 800]) {
  await page.locator('.timeline-scroller').evaluate((tracks, top) => tracks.scrollTo({ top }), scrollTop);
  for (let level = 0; level < 5; level++) {
    await wheel({ deltaY: -12, ctrlKey: true }, 20);
    await wheel({ deltaX: 40 }, 30);
    await wheel({ deltaX: -40 }, 30);
  }
  await wheel({ deltaY: 12, ctrlKey: true }, 100);
}
/** @type {{name: string, pid: number, tid: number, ts: number, dur?: number}[]} */
const events = JSON.parse((await site.browser.stopTracing()).toString()).traceEvents;

// A frame's work is every task of the main thread since the last one that ran animation callbacks.
const callbacks = events.filter((event) => event.name === 'FireAnimationFrame').sort((a, b) => b.ts - a.ts);
const { pid, tid } = callbacks[0];
const tasks = events.filter((event) => event.name === 'RunTask' && event.pid === pid && event.tid === tid);
const frames = [];
let work = 0;
for (const { ts, dur = 0 } of tasks.sort((a, b) => a.ts - b.ts)) {
  work += dur / 1000;
  const pending = callbacks.length;
  while ((callbacks.at(-1)?.ts ?? Infinity) <= ts + dur) callbacks.pop();
  if (callbacks.length < pending) {
    frames.push(work);
    work = 0;
  }
}
frames.sort((a, b) => a - b);
const [median, high, worst] = [0.5, 0.95, 1].map((share) => frames[Math.ceil(share * frames.length) - 1].toFixed(1));
const quick = ((100 * frames.filter((frame) => frame < 16).length) / frames.length).toFixed(1);
const longest = await page.evaluate('longest');
console.log(`First frame: ${Number(firstFrame).toFixed(0)} ms after the verdict`);
console.log(`${frames.length} frames: ${quick}% under 16 ms; median ${median} ms, 95th percentile ${high} ms, worst ${worst} ms`);
console.log(`Longest task from the drop on: ${longest ? `${longest} ms` : 'under 50 ms'}`);
await site.close();
