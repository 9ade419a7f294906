import { dirname } from 'node:path';
import type { LockSite } from '../locks/sites.ts';
import { testsMentioning } from '../project/tests.ts';
import { groupBy } from '../text/collections.ts';
import { type Plan, rootOf } from './apply.ts';
import type { Session } from './session.ts';

/** A lock call as a mock would spell it, up to its first key if that is a number. */
function spellings({ fn, keys }: LockSite): string[] {
  return [fn.name, ...(keys[0]?.literal && !keys[0].literal.inGo ? [`${fn.name}(${keys[0].value}`] : [])];
}

/** Test files that spell SQL which a package has stopped sending: its own tests, and mocks anywhere in its module. */
export function staleTests(session: Session, { changes, after }: Pick<Plan, 'changes' | 'after'>): string[] {
  const changed = new Set(changes.map(({ path }) => dirname(path)));
  const byDir = (sites: readonly LockSite[]): Map<string, LockSite[]> =>
    groupBy(
      sites.filter(({ call }) => changed.has(call.file.dir)),
      ({ call }) => call.file.dir,
    );
  const now = byDir(after.sites);
  const gone = [...byDir(session.analysis.sites)].flatMap(([dir, sites]) => {
    const count = (list: readonly LockSite[]): Map<string, string[]> =>
      groupBy(list.flatMap(spellings), (spelling) => spelling);
    const left = count(now.get(dir) ?? []);
    const texts = [...count(sites)]
      .filter(([text, all]) => all.length > (left.get(text)?.length ?? 0))
      .map(([text]) => text);
    return texts.length > 0 ? [{ dir, texts, root: rootOf(session, (sites[0] as LockSite).call.file.path) }] : [];
  });

  const { workspace } = after.program.scan;
  return [...groupBy(gone, ({ root }) => root)].flatMap(([root, packages]) =>
    testsMentioning(workspace, root, 'advisory_')
      .filter((path) => {
        // Mocks take regular expressions, in which the bracket is escaped.
        const text = workspace.read(path).replace(/\\+\(/g, '(');
        const isMocked = /sqlmock|pgxmock/.test(text);
        return packages.some(
          ({ dir, texts }) => (isMocked || dirname(path) === dir) && texts.some((spelling) => text.includes(spelling)),
        );
      })
      .map(session.show),
  );
}
