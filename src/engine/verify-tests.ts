import { dirname } from 'node:path';
import type { Program } from '../resolve/program.ts';
import type { FileChange } from '../rewrite/compose.ts';
import { cached, groupBy } from '../text/collections.ts';
import { go, withOverlay } from './go-command.ts';
import type { Objection } from './self-check.ts';
import { editedPaths, moduleRoot } from './verify.ts';

/** The name under which the outcome of a package as a whole is kept. */
const PACKAGE = '';

/** Each test's outcome: `pass`, `fail` or `skip`. One that a panic kept from running has none. */
function outcomesOf(root: string, dir: string, flags: readonly string[]): Map<string, string> {
  const { ok, stdout } = go(root, ['test', '-json', '-vet=off', ...flags, dir]);
  const events = stdout
    .split('\n')
    .filter((line) => line.startsWith('{'))
    .map((line): { Action: string; Test?: string } => JSON.parse(line));
  const ended = events.filter(({ Action, Test }) => Test && ['pass', 'fail', 'skip'].includes(Action));
  return new Map([
    ...ended.map(({ Action, Test }) => [Test as string, Action] as const),
    [PACKAGE, ok ? 'pass' : 'fail'],
  ]);
}

/** Runs the tests of changed packages as they would be. Those of the code as it is run once, and only if one fails. */
export class TestRunner {
  private readonly before = new Map<string, Map<string, string>>();

  constructor(private readonly program: Program) {}

  /** Objects to each package in which a test that passes now would not. */
  objections(changes: readonly FileChange[]): Objection[] {
    return withOverlay(changes, (overlay) =>
      [...groupBy(editedPaths(changes), dirname)].flatMap(([dir, paths]) => {
        const root = moduleRoot(this.program, dir);
        const after = outcomesOf(root, dir, [overlay.flag()]);
        if (after.get(PACKAGE) === 'pass') return [];
        const lost = [...cached(this.before, dir, () => outcomesOf(root, dir, []))]
          .filter(([test, outcome]) => outcome === 'pass' && after.get(test) !== 'pass')
          .map(([test]) => test);
        const test = lost.find((name) => after.get(name) === 'fail') ?? lost[0];
        const message = `${test || "the package's test run"} passes now, and would not with the fix`;
        return test === undefined ? [] : paths.map((path) => ({ path, message }));
      }),
    );
  }

  /** The folders of the packages whose tests were found to fail without any fix. */
  get failing(): string[] {
    return [...this.before].filter(([, outcomes]) => outcomes.get(PACKAGE) === 'fail').map(([dir]) => dir);
  }
}
