// From choosing a file to a drawn timeline, and the tab's peak memory, beside Perfetto's.
import { execFileSync } from 'node:child_process';
import { dist } from '../tests/browser/harness.mjs';
import { grown, realTrace, tool } from './support/inputs.mjs';

for (const [name, file] of [
  ['vllm-graphs-gb10', realTrace],
  ['The 1 GB trace', grown(17)],
]) {
  const { longpole, perfetto } = JSON.parse(execFileSync(tool('race'), [dist, file]).toString());
  console.log(
    `${name}: ${longpole.seconds} s and ${longpole.mib} MiB; Perfetto ${perfetto.seconds} s and ${perfetto.mib} MiB;`,
    `${(perfetto.seconds / longpole.seconds).toFixed(1)} times sooner, in ${Math.round((100 * longpole.mib) / perfetto.mib)}% of the memory`,
  );
}
