import type { Node } from '../../src/go/node.ts';
import { enclosingLoop } from '../../src/go/syntax.ts';
import type { Facts } from '../../src/locks/analyse.ts';
import { type HeldLock, sqlOf, usesGeneratedPackage, workUnder } from '../../src/locks/held.ts';
import { escapes, handsOver } from '../../src/locks/spans.ts';
import { embeddedIn } from '../../src/project/sifter.ts';
import { type Program, remembered } from '../../src/resolve/program.ts';
import { sqlEffectsOf } from '../../src/sql/effects.ts';
import { UserError } from '../../src/text/errors.ts';

function spellsKeyword(program: Program, path: string): boolean {
  const { workspace } = program.scan;
  const file = program.file(path);
  const keyword = /concurrently/gi;
  const isCode = ({ index }: RegExpExecArray): boolean =>
    file.commentsIn({ start: index, end: index + 1 }).length === 0;
  return (
    [...file.text.matchAll(keyword)].some(isCode) ||
    embeddedIn(workspace, path).some((embedded) => workspace.read(embedded).search(keyword) >= 0)
  );
}

/** False if the keyword stands nowhere in the scanned code but in comments. */
const maySpellKeyword = remembered<boolean, Program>(true, (program) => {
  try {
    return program.scan.sayingConcurrently.some((path) => spellsKeyword(program, path));
  } catch (error) {
    // What cannot be read may hold it.
    if (error instanceof UserError) return true;
    throw error;
  }
});

/** Whether the scan has read all the code that a call's module builds with. */
function isAllScanned(program: Program, call: Node): boolean {
  const { modules, scanned } = program.scan;
  const module = program.moduleOf(call.file);
  return module !== undefined && modules.visibleFrom(module).every((visible) => scanned.includes(visible));
}

/** A CONCURRENTLY statement that runs under a lock for which others wait at the server. */
export function concurrentBuildUnder(facts: Facts, lock: HeldLock): Node | undefined {
  const { program } = facts;
  const { fn, call, keys, query } = lock.site;
  // A lock in a loop may be waiting in slices already. A transaction lock on one record guards no migration.
  const isOnRecord = fn.scope === 'transaction' && !keys.every(({ isConstant }) => isConstant);
  if (fn.isTry || fn.shared || enclosingLoop(call) || isOnRecord) return undefined;
  if (query.handle.role !== 'pool' && usesGeneratedPackage(program, lock.site)) return undefined;
  // Following a lock through all of its callers costs far more than looking for the keyword.
  const outlivesFunction = handsOver(facts.pairing, lock.span) || escapes(lock.span);
  if (outlivesFunction && isAllScanned(program, call) && !maySpellKeyword(program, program)) return undefined;
  const work = workUnder(facts, lock);
  return work.all.find(
    (each) => sqlOf(program, each, work).some((sql) => sqlEffectsOf(sql).concurrently) && work.through(each),
  );
}
