import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { GO_ENV } from './support/go.ts';
import { MODULE, Project } from './support/project.ts';
import { goFile } from './support/sources.ts';

// HISTORIES=40 SEED=7 npx vitest run test/keys-history runs a longer batch.
const SEED = Number(process.env.SEED ?? 1);
const COUNT = Number(process.env.HISTORIES ?? 3);

const REGISTRY = 'internal/argus/keys.go';
const hashOf = (name) => `${createHash('sha256').update(name).digest().readBigInt64BE()}`;

const step = fc.record({
  action: fc.constantFrom(
    'add',
    'add',
    'add',
    'addUnfixed',
    'fix',
    'rename',
    'retitle',
    'rekey',
    'rekey',
    'merge',
    'merge',
  ),
  pick: fc.nat(1000),
});
const steps = fc.array(step, { minLength: 1, maxLength: 2 });
/** Each round changes both branches, and then merges one into the other. */
const rounds = fc.array(fc.record({ main: steps, side: steps, into: fc.constantFrom('main', 'side') }), {
  minLength: 3,
  maxLength: 3,
});

/** Two branches of a module in which each lock has a file of its own, such as a/t3.go. */
class History {
  project = new Project({ 'go.mod': `module ${MODULE}\n\ngo 1.21\n` });
  /** What `argus keys` printed at each commit: its keys, and the value for each file. */
  printed = new Map();
  /** The re-keyings that a person asked for, as "old value, new value". */
  asked = new Set();
  made = 0;

  constructor(seen) {
    this.seen = seen;
  }

  async at(ref) {
    return this.printed.get((await this.project.git('rev-parse', ref)).trim());
  }

  /** Commits, unless the result is an error that the user is told of. Returns the values that are printed. */
  async record() {
    const { keys, errors } = await this.project.json('keys');
    if (errors.length > 0) return undefined;
    await this.project.commit();
    const values = Object.fromEntries(keys.flatMap((key) => key.sites.map(({ file }) => [file, key.values?.join()])));
    this.printed.set((await this.project.git('rev-parse', 'HEAD')).trim(), { keys, values });
    this.seen.states.push({ files: this.project.snapshot(), values });
    return values;
  }

  replace(pattern, text) {
    const files = Object.entries(this.project.snapshot());
    this.project.write(Object.fromEntries(files.map(([name, content]) => [name, content.replace(pattern, text)])));
  }

  async change({ action, pick }) {
    const { project } = this;
    const { keys = [], values = {} } = this.printed.size > 0 ? await this.at('HEAD') : {};
    const expected = { ...values };
    const named = keys.filter(({ source, sites }) => source === 'registry' && sites.length > 0);
    const key = named[pick % named.length];
    const constants = project.snapshot()[REGISTRY]?.match(/(?<=^const )\w+/gm) ?? [];
    const constant = constants[pick % constants.length];
    const id = ++this.made;
    if (action.startsWith('add')) {
      const [dir, method, number] = [
        ['a', 'b'][pick % 2],
        ['Sync', 'Pay', 'Mail', 'Audit', 'Bill'][pick % 5],
        `${7 + (pick % 3)}`,
      ];
      const lock = `func (T${id}) ${method}(tx *sql.Tx) {\n\ttx.Exec("SELECT pg_advisory_xact_lock(${number})")\n}`;
      project.write({ [`${dir}/t${id}.go`]: goFile(dir, `type T${id} struct{}`, lock) });
      expected[`${dir}/t${id}.go`] = number;
    }
    if (action === 'add' || action === 'fix') expect((await project.json('fix', '--yes')).errors).toEqual([]);
    if (action === 'rename' && constant) this.replace(new RegExp(`\\b${constant}\\b`, 'g'), `${constant}Of${id}`);
    if (action === 'retitle' && constant) this.replace(new RegExp(`(?<=const ${constant} = ")`), `new${id}-`);
    if (action === 'rekey' && key && key.values[0] !== hashOf(key.name)) {
      expect(await project.argus('keys', '--rekey', key.name)).toMatchObject({ code: 0 });
      for (const { file } of key.sites) expected[file] = hashOf(key.name);
      this.asked.add(`${key.values[0]} ${hashOf(key.name)}`);
      this.seen.outcomes.push('re-keyed');
    }
    const [from, into] = named.filter(
      ({ values }) => named.filter((other) => `${other.values}` === `${values}`).length > 1,
    );
    if (action === 'merge' && from) {
      expect(await project.argus('keys', '--merge', from.name, '--into', into.name)).toMatchObject({ code: 0 });
      this.seen.outcomes.push('names merged');
    }
    expect(await this.record(), action).toEqual(expected);
  }

  /** The Go compiler rejects a use of a constant that the other branch renamed, and a constant that both declared. */
  compiles() {
    const files = this.project.snapshot();
    const declared = files[REGISTRY].match(/(?<=^const )\w+/gm);
    const used = Object.values(files)
      .join()
      .match(/(?<=argus\.)(?:Domain|Resource)\w+/g);
    return new Set(declared).size === declared.length && used.every((name) => declared.includes(name));
  }

  async merge(other) {
    const { project } = this;
    const ancestor = (await project.git('merge-base', 'HEAD', other)).trim();
    const [base, ours, theirs] = await Promise.all(
      [ancestor, 'HEAD', other].map(async (ref) => (await this.at(ref)).values),
    );
    await project
      .git('merge', '--no-commit', '--no-ff', other)
      .catch((error) => expect(error.message).toContain('CONFLICT'));
    const conflicts = (await project.git('diff', '--name-only', '--diff-filter=U')).trim();
    const isResolved =
      conflicts === '' || (conflicts === REGISTRY && (await project.argus('keys', '--mend')).code === 0);
    const values = isResolved && this.compiles() && (await this.record());
    this.seen.outcomes.push(!values ? 'left to a person' : conflicts ? 'mended' : 'merged cleanly');
    if (!values) return project.git('reset', '--hard');

    expect(Object.keys(values).sort()).toEqual(Object.keys({ ...ours, ...theirs }).sort());
    for (const [file, value] of Object.entries(values)) {
      // A site that has only just taken a name follows a re-keying of that name on the other branch.
      const sides = [ours[file], theirs[file]].filter(Boolean);
      const changed = sides.find((side) => side !== base[file] && !/^\d$/.test(side)) ?? sides[0];
      if (value !== changed) expect([...this.asked], file).toContain(`${changed} ${value}`);
    }
  }
}

/** Runs every lock of every state against a driver that prints the statement that it is sent. */
async function computedByGo(states) {
  const files = { 'go.mod': `module ${MODULE}\n\ngo 1.21\n` };
  const [imports, calls] = [new Set(), []];
  for (const [n, state] of states.entries()) {
    for (const [name, text] of Object.entries(state.files).filter(([name]) => name.endsWith('.go'))) {
      files[`s${n}/${name}`] = text.replaceAll(`"${MODULE}/`, `"${MODULE}/s${n}/`);
      const [, type, method] = /^func \((T\d+)\) (\w+)/m.exec(text) ?? [];
      if (!type) continue;
      imports.add(`${name[0]}${n} "${MODULE}/s${n}/${name[0]}"`);
      calls.push(`fmt.Print("${n} ${name} "); ${name[0]}${n}.${type}{}.${method}(tx)`);
    }
  }
  files['main.go'] = `package main

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	${[...imports].join('\n')}
)

type printer struct {
	driver.Conn
	driver.Tx
}

func (p printer) Open(string) (driver.Conn, error) { return p, nil }
func (p printer) Begin() (driver.Tx, error) { return p, nil }
func (p printer) Exec(statement string, args []driver.Value) (driver.Result, error) {
	fmt.Println(statement, args)
	return nil, nil
}

func main() {
	sql.Register("printer", printer{})
	db, _ := sql.Open("printer", "")
	tx, _ := db.Begin()
	${calls.join('\n')}
}
`;
  const output = await new Project(files).must('go', ['run', '.'], { env: GO_ENV });
  const computed = states.map(() => ({}));
  for (const [, n, file, value] of output.matchAll(/^(\d+) (\S+) .*[([](-?\d+)[)\]]/gm)) computed[n][file] = value;
  return computed;
}

test(`in ${COUNT} histories of two branches, Go computes the keys that are listed, and none changes unasked`, {
  timeout: 3_600_000,
}, async () => {
  const seen = { states: [], outcomes: [] };
  for (const plan of fc.sample(rounds, { seed: SEED, numRuns: COUNT, unbiased: true })) {
    const history = new History(seen);
    const { project } = history;
    for (const pick of [0, 3]) await history.change({ action: 'add', pick });
    await project.git('branch', 'side');
    for (const round of plan) {
      for (const branch of ['main', 'side']) {
        await project.git('checkout', branch);
        for (const each of round[branch]) await history.change(each);
      }
      await project.git('checkout', round.into);
      await history.merge(round.into === 'main' ? 'side' : 'main');
    }
  }
  expect(await computedByGo(seen.states)).toEqual(seen.states.map(({ values }) => values));
  const tally = {};
  for (const outcome of seen.outcomes) tally[outcome] = (tally[outcome] ?? 0) + 1;
  console.info(`${seen.states.length} states`, tally);
  expect(Object.keys(tally)).toEqual(expect.arrayContaining(['re-keyed', 'names merged', 'mended']));
});
