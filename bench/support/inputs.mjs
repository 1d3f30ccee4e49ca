// The benchmarks' large inputs, made once and kept outside the checkout.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { corpus } from '../../tests/browser/harness.mjs';

const folder = path.join(process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), '.cache'), 'longpole/bench');

export const realTrace = corpus('kineto/vllm-graphs-gb10.json.gz');
/** @param {string} name */
export const tool = (name) => corpus(`../tools/${name}`);

/**
 * @param {string} name
 * @param {(file: string) => void} make
 */
export function cached(name, make) {
  const file = path.join(folder, name);
  if (!fs.existsSync(file)) {
    console.error(`Making ${file}`);
    fs.mkdirSync(folder, { recursive: true });
    const unfinished = path.join(folder, `unfinished-${name}`);
    make(unfinished);
    fs.renameSync(unfinished, file);
  }
  return file;
}

/**
 * The real trace played `copies` times: 17 make 1 GB of JSON, and 170 make 10 GB.
 * @param {number} copies
 */
export const grown = (copies) =>
  cached(`gb10-x${copies}.json.gz`, (file) => execFileSync(tool('grow-trace'), [realTrace, String(copies), file]));

const REPEAT_ROWS = `
import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE name != 'StringIds'")]
one = lambda sql: db.execute(sql).fetchone()[0]
rows = {table: one(f"SELECT count(*) FROM {table}") for table in tables}
period = max(one(f"SELECT max(end) FROM {table}") for table in tables) + 100_000
ids = one("SELECT max(correlationId) FROM CUPTI_ACTIVITY_KIND_RUNTIME") + 1
copy = 0
while os.path.getsize(sys.argv[1]) < 1e9:
    copy += 1
    moved = {"start": copy * period, "end": copy * period, "correlationId": copy * ids}
    for table in tables:
        columns = [f"{c[1]} + {moved[c[1]]}" if c[1] in moved else c[1] for c in db.execute(f"PRAGMA table_info({table})")]
        db.execute(f"INSERT INTO {table} SELECT {','.join(columns)} FROM {table} WHERE rowid <= {rows[table]}")
    db.commit()
`;

/** The real trace as an Nsight export, with its rows repeated to 1 GB. */
export const grownExport = () =>
  cached('gb10-1gb.sqlite', (file) => {
    execFileSync(tool('kineto-to-nsight'), [realTrace, file]);
    execFileSync('python3', ['-c', REPEAT_ROWS, file]);
  });
