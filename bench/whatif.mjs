// How long a what-if slider takes to answer: from its input event to the new verdict in the page.
import { drop, startSite } from '../tests/browser/harness.mjs';
import { realTrace } from './support/inputs.mjs';

/**
 * Runs in the page. Gives the milliseconds that each move of the first slider took.
 * @param {number} moves
 */
async function slide(moves) {
  const main = /** @type {Element} */ (document.querySelector('main'));
  const verdict = () => main.querySelector('.verdict h1')?.textContent;
  const times = [];
  for (let move = 0; move < moves; move++) {
    await new Promise((resume) => setTimeout(resume, 100));
    const slider = /** @type {HTMLInputElement} */ (main.querySelector('input[type=range]'));
    const [before, start] = [verdict(), performance.now()];
    await new Promise((answered) => {
      const observer = new MutationObserver(() => verdict() !== before && answered(observer.disconnect()));
      observer.observe(main, { subtree: true, childList: true, characterData: true });
      slider.value = (0.05 + 0.05 * (move % 18)).toFixed(2);
      slider.dispatchEvent(new Event('input', { bubbles: true }));
    });
    times.push(performance.now() - start);
  }
  return times;
}

const site = await startSite();
try {
  for (const [label, fragment, target] of [
    ['one step', 'view=what-if&step=4', 16],
    ['the whole trace', 'view=what-if', 100],
  ]) {
    const page = await site.open({ fragment });
    await page.waitForTimeout(2500);
    await drop(page, realTrace);
    await page.locator('main[data-view=what-if][aria-busy=false]').waitFor();
    const times = (await page.evaluate(slide, 40)).sort((a, b) => a - b);
    const [median, high] = [0.5, 0.95].map((share) => times[Math.floor(share * times.length)].toFixed(1));
    console.log(`What-if slider, ${label}: median ${median} ms, 95th percentile ${high} ms (target ${target} ms)`);
    await page.close();
  }
} finally {
  await site.close();
}
