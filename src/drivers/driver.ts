import type { Support } from './support.ts';

/** What a value is to PostgreSQL. A `session` is gorm's one type for a pool, a connection and a transaction. */
export type Role = 'pool' | 'conn' | 'dedicated' | 'tx' | 'session';

/** What a call, or the chain of calls that finishes it, evaluates to. */
export type Yield = 'error' | 'result-and-error' | 'other';

export interface QueryMethod {
  /** The position of the SQL among the arguments. Bind arguments follow it. */
  readonly sql: number;
  /** The position of the destination that receives the result, if the method itself scans. */
  readonly into?: number;
  readonly yields: Yield;
  /** The result is handed back unread. */
  readonly returnsRows?: true;
  /** It only builds the statement; a call on its result sends it. */
  readonly builds?: true;
  /** It prepares the statement, or queues it in a batch; another call runs it. */
  readonly defers?: 'prepare' | 'queue';
  /** The generated lock transaction has this method too. */
  readonly onLockTx?: true;
}

export interface LibraryType {
  readonly role?: Role;
  /** The type of an embedded field, whose members are promoted. */
  readonly embeds?: string;
  /** The type of a field, or of a method's first result, as `import/path.Name`. */
  readonly members?: Readonly<Record<string, string>>;
}

/** One Go library. Names of types and functions are written `import/path.Name`. */
export interface Driver {
  readonly name: string;
  readonly types: Readonly<Record<string, LibraryType>>;
  /** Package-level functions and the types of their first results. */
  readonly constructors: Readonly<Record<string, string>>;
  readonly queries: Readonly<Record<string, QueryMethod>>;
  /** Methods that return the same handle with other settings. */
  readonly modifiers?: readonly string[];
  /** Methods that pass a callback a handle, with that handle's role. */
  readonly callbacks?: Readonly<Record<string, Role>>;
  /** Methods of the user's that the library calls with a transaction. */
  readonly hooks?: RegExp;
  readonly placeholder: '$' | '?';
  readonly support: Support;
}
