// What the page's own tests share.

/** A file for `drop`. */
export const file = (name, contents) => ({ name, mimeType: 'application/octet-stream', buffer: Buffer.from(contents) });

/** A trace of `steps` marked steps, in each of which `kernel_N` runs for N + 1 µs, for each N under `kernels`. */
export function trace(name, { steps = 3, kernels = 4, kernelName = (index) => `kernel_${index}`, frames = 0 } = {}) {
  const events = [];
  const host = (cat, name, ts, dur, args) => events.push({ ph: 'X', cat, name, pid: 1, tid: 1, ts, dur, args });
  let now = 1000;
  for (let step = 0; step < steps; step++) {
    const start = now;
    for (let index = 0; index < kernels; index++) {
      const args = { correlation: step * kernels + index + 1, device: 0, stream: 7 };
      host('cpu_op', `aten::op_${index % 2}`, now + 1, 4);
      host('cuda_runtime', 'cudaLaunchKernel', now + 2, 2, { correlation: args.correlation });
      events.push({ ph: 'X', cat: 'kernel', name: kernelName(index), pid: 0, tid: 7, ts: now + 6, dur: index + 1, args });
      now += index + 8;
    }
    host('user_annotation', `ProfilerStep#${step}`, start, now - start);
  }
  for (let frame = 0; frame < frames; frame++) host('python_function', 'model.py(1): run', now + frame, 0.5);
  return file(name, JSON.stringify({ schemaVersion: 1, traceEvents: events }));
}

/** Waits until `view`, or any view, is drawn with nothing left to fetch. */
export async function settled(page, view) {
  await page.waitForSelector(view ? `main[data-view="${view}"]` : 'main[data-view]');
  await page.waitForFunction(() => !document.querySelector('[aria-busy=true], .unmeasured'));
  // Effects, such as taking the focus, run just after drawing.
  await page.evaluate(() => new Promise((idle) => requestIdleCallback(idle, { timeout: 2000 })));
}

export async function goTo(page, view) {
  await page.locator(`[role=tab][data-view="${view}"]`).click();
  await settled(page, view);
}

export const views = (page) => page.getByRole('tab').evaluateAll((tabs) => tabs.map((tab) => tab.dataset.view));
export const fragment = (page) => new URLSearchParams(new URL(page.url()).hash.slice(1));
export const verdict = (page) => page.locator('.verdict').first().innerText();
export const state = (page) => page.locator('body').getAttribute('data-state');

export async function openSample(page, label) {
  await page.getByRole('button', { name: label }).click();
  await page.waitForSelector('body[data-state=ready]');
}
