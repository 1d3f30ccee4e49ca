// Times `longpole compare` on two steps of growing length, whole, and reports its peak memory.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { binary } from '../tests/browser/harness.mjs';
import { cached } from './support/inputs.mjs';

const KERNELS_IN_A_LAYER = 50;

/** Runs a command, and prints its seconds and peak memory in MiB before its output. */
const MEASURE = `
import resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, check=True, text=True).stdout
print(f"[{time.perf_counter() - start}, {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024}, {output}]")
`;

let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
/** @param {number} index */
const word = (index) => [...index.toString(26)].map((digit) => String.fromCharCode(97 + parseInt(digit, 26))).join('');

/**
 * The second run's kernels, from each of the first run's.
 * @type {Record<string, (name: string) => string[]>}
 */
const CHANGES = {
  same: (name) => [name],
  'a tenth edited': (name) => (random() < 0.9 ? [name] : [[], [`new_${name}`], [name, 'added']][Math.floor(random() * 3)]),
  'all renamed': (name) => [`gemm_${name}`],
  shuffled: () => [`gemm_${word(Math.floor(random() * KERNELS_IN_A_LAYER))}`],
};

/**
 * One graph launch of `count` kernels, changed.
 * @param {number} count
 * @param {string} change
 */
function trace(count, change) {
  return cached(`step-${count}-${change.replaceAll(' ', '-')}.json`, (file) => {
    const names = Array.from({ length: count }, (_, index) => `gemm_${word(index % KERNELS_IN_A_LAYER)}`);
    const event = { ph: 'X', pid: 1, tid: 1, ts: 1000, dur: 5, args: { correlation: 1 } };
    const kernels = names.flatMap(CHANGES[change]).map((name, index) => ({ ...event, cat: 'kernel', name, pid: 0, tid: 7, ts: 1010 + 6 * index }));
    fs.writeFileSync(file, JSON.stringify({ traceEvents: [{ ...event, cat: 'cuda_runtime', name: 'cudaGraphLaunch' }, ...kernels] }));
  });
}

const rows = [];
for (const change of Object.keys(CHANGES)) {
  for (const count of [10_000, 20_000, 40_000, 80_000]) {
    const command = ['-c', MEASURE, binary, 'compare', trace(count, 'same'), trace(count, change), '--json'];
    const [seconds, memory, { matched }] = JSON.parse(execFileSync('python3', command, { maxBuffer: 1 << 28 }).toString());
    rows.push({ change, kernels: count, seconds: +seconds.toFixed(3), 'peak MiB': Math.round(memory), matched: +matched.toFixed(3) });
  }
}
console.table(rows);
