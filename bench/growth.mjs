// How each command's time grows when an awkward trace is ten times the size. Linear is near 10.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { binary } from '../tests/browser/harness.mjs';
import { cached } from './support/inputs.mjs';

const COMMANDS = ['path', 'steps', 'kernels', 'breakdown', 'launches', 'graphs', 'sequences', 'host', 'findings', 'what-if', 'layers', 'compare'];
const GIVE_UP_MS = 60_000;

const event = (cat, name, pid, tid, ts, dur, args = {}) => ({ ph: 'X', cat, name, pid, tid, ts: 1000 + ts, dur, args });
const call = (name, at, correlation) => event('cuda_runtime', name, 9, 9, at, 2, { correlation });
const kernel = (name, stream, at, correlation) => event('kernel', name, 0, stream, at, 6, { stream, correlation });
const launched = (index, stream = 7) => [call('cudaLaunchKernel', index * 10, index + 1), kernel(`k${index % 7}`, stream, index * 10 + 5, index + 1)];
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index)).flat();

/** Each shape's larger size, and its events. */
const SHAPES = {
  'all kernels': [500_000, (size) => times(size, (index) => kernel(`k${index % 7}`, 7, index * 10, 0))],
  'distinct names': [1_000_000, (size) => times(size, (index) => kernel(`kernel_${index}`, 7, index * 10, 0))],
  streams: [10_000, (size) => times(size * 10, (index) => launched(index, index % size))],
  'deep stacks': [
    100_000,
    (size) => [...times(size, (depth) => event('python_function', `f${depth % 50}`, 9, 9, -depth / 1000, size * 10 + depth / 500)), ...times(size, launched)],
  ],
  steps: [100_000, (size) => times(size, (step) => [event('user_annotation', `ProfilerStep#${step}`, 9, 9, step * 20, 19), ...launched(step * 2), ...launched(step * 2 + 1)])],
  'reverse order': [200_000, (size) => times(size, launched).reverse()],
};

function seconds(command, file) {
  const began = performance.now();
  const files = command === 'compare' ? [file, file] : [file];
  const { status } = spawnSync(binary, [command, ...files], { stdio: 'ignore', timeout: GIVE_UP_MS });
  return status === 0 ? (performance.now() - began) / 1000 : NaN;
}

for (const [shape, [size, make]] of Object.entries(SHAPES)) {
  const write = (count) => (file) => fs.writeFileSync(file, JSON.stringify({ traceEvents: make(count) }));
  const [small, large] = [size / 10, size].map((count) => cached(`${shape.replace(' ', '-')}-${count}.json`, write(count)));
  const growth = (process.argv.length > 2 ? process.argv.slice(2) : COMMANDS).map((command) => {
    const [before, after] = [seconds(command, small), seconds(command, large)];
    return `${command} ${after.toFixed(1)} s (×${(after / before).toFixed(0)})`;
  });
  console.log(`${shape}, ${size}: ${growth.join(', ')}`);
}
