import type { Driver } from '../../src/drivers/driver.ts';
import type { Node } from '../../src/go/node.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import type { Program } from '../../src/resolve/program.ts';
import type { Imported } from '../../src/rewrite/fix.ts';
import { support } from '../../src/rewrite/symbols.ts';
import { poolOf } from './behind.ts';

/** How new code at some place names a site's pool and the generated package. */
export interface PoolSpelling {
  readonly driver: Driver;
  readonly argus: Imported;
  readonly pool: string;
  readonly newLock: string;
  readonly extras: { readonly uses: readonly Imported[]; readonly keeps: readonly Node[] };
}

export function spellPool(program: Program, site: LockSite, at: Node): PoolSpelling {
  const { root, driver, access } = poolOf(program, site);
  const argus = support(program, at, driver);
  const operand = access.suffix && root.is('unary_expression') ? `(${root.text})` : root.text;
  const pool = access.prefix + operand + access.suffix;
  return {
    driver,
    argus,
    pool,
    newLock: `${argus.name}.${driver.support.newLockTx}(${pool})`,
    extras: { uses: [argus], keeps: [root] },
  };
}
