// What the tests of reports, privacy and packaging share.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { after } from 'node:test';
import zlib from 'node:zlib';
import { binary } from './harness.mjs';

export const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'longpole-test-'));
after(() => fs.rmSync(scratch, { recursive: true, force: true }));

/** Runs the command in the scratch folder, and returns what it printed. */
export const longpole = (...args) =>
  execFileSync(binary, args, { cwd: scratch, encoding: 'utf8', maxBuffer: 1 << 30, stdio: ['ignore', 'pipe', 'pipe'] });

/** The paths of a sample's files. */
export const simulated = (name) => longpole('simulate', name, '-o', scratch).trim().split('\n');

export const ready = (page) => page.waitForSelector('body[data-state=ready]', { timeout: 120_000 });
export const drawn = (page, view) => page.waitForSelector(`main[data-view="${view}"][aria-busy=false]`, { timeout: 120_000 });
export const verdict = (page) => page.locator('.verdict h1').first().innerText();

export async function showTab(page, title, view) {
  await page.getByRole('tab', { name: title }).click();
  await drawn(page, view);
}

/** Shows each tab in turn, and returns their titles. */
export async function visitEveryTab(page) {
  const titles = await page.getByRole('tab').allInnerTexts();
  for (const tab of await page.getByRole('tab').all()) {
    await tab.click();
    await tab.and(page.locator('[aria-selected=true]')).waitFor();
    await page.waitForSelector('main[aria-busy=false]');
  }
  return titles;
}

/** Clicks a button, and returns the path of what it saved. */
export async function save(page, label) {
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('button', { name: label }).click()]);
  const file = path.join(scratch, download.suggestedFilename());
  await download.saveAs(file);
  return file;
}

/** A report's text, and each of its files unpacked. */
export function unpacked(report) {
  const html = fs.readFileSync(report, 'latin1');
  const parts = html.split('<script type="application/octet-stream" data-file="').slice(1);
  const files = parts.map((part) => zlib.gunzipSync(Buffer.from(part.slice(part.indexOf('>') + 1, part.indexOf('<')), 'base64')).toString());
  return { html, files };
}
