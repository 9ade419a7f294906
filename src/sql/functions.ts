/** One of PostgreSQL's advisory-lock functions. */
export interface LockFunction {
  readonly name: string;
  readonly action: 'lock' | 'unlock' | 'unlock-all';
  readonly scope: 'session' | 'transaction';
  readonly isTry: boolean;
  readonly shared: boolean;
}

/** Where source text speaks of a lock function, even one whose name is finished at run time. */
export const LOCK_MENTION = /pg_(?:try_)?advisory_\w*|(?<=%[sv]|["`])_?advisory_(?:xact_|un)?lock\w*(?=\()/gi;

const NAME = /^pg_(?:(try_)?advisory_(xact_)?lock(_shared)?|advisory_unlock(_shared|_all)?)$/;

export function lockFunction(name: string): LockFunction | undefined {
  const match = NAME.exec(name);
  if (!match) return undefined;
  const unlock = match[4] === '_all' ? 'unlock-all' : 'unlock';
  return {
    name,
    action: name.includes('unlock') ? unlock : 'lock',
    scope: match[2] ? 'transaction' : 'session',
    isTry: match[1] !== undefined,
    shared: name.endsWith('_shared'),
  };
}

/** Where `xact_` goes in a session lock's name to make it the transaction lock of the same mode. */
export function transactionInfixAt(fn: LockFunction): number {
  return fn.name.indexOf('lock');
}
