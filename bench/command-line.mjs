// `longpole path` beside `gzip -dc`, turn about, on the 1 GB trace.
import { execFileSync } from 'node:child_process';
import { binary } from '../tests/browser/harness.mjs';
import { grown } from './support/inputs.mjs';

/** @type {[string, string, number[]][]} */
const commands = [
  [binary, 'path', []],
  ['gzip', '-dc', []],
];
for (let round = 0; round < 3; round++) {
  for (const [program, first, times] of commands) {
    const began = performance.now();
    execFileSync(program, [first, grown(17)], { stdio: 'ignore' });
    times.push((performance.now() - began) / 1000);
  }
}
const [ours, theirs] = commands.map(([, , times]) => times.sort((a, b) => a - b)[1].toFixed(2));
console.log(`longpole path: ${ours} s; gzip -dc: ${theirs} s`);
