import type { Support } from './support.ts';

/** What a value is to PostgreSQL. A `session` is gorm's one type for a pool, a connection and a transaction. */
export type Role = 'pool' | 'conn' | 'dedicated' | 'tx' | 'session';

/** What a call, or the chain of calls that finishes it, evaluates to. */
export type Yield = 'error' | 'result-and-error' | 'other';

/** What a call does to the handle that it is made on. */
export type Effect =
  /** Takes a connection out of a pool. */
  | 'acquire'
  /** Gives a connection back to its pool, with whatever session locks it holds. */
  | 'release'
  /** Ends a session, or every session of a pool. */
  | 'close'
  /** Takes a connection away from its pool for good. */
  | 'detach'
  /** Hands a callback the driver's own connection, by which it can have the session ended. */
  | 'expose'
  | 'begin'
  /** Commits or rolls back. */
  | 'end'
  /** Runs a callback with a connection that goes back to its pool afterwards. */
  | 'lend'
  /** Runs a callback in a transaction. */
  | 'transact'
  /** Returns another value that stands for the same session, or the same pool. */
  | 'unwrap'
  /** Sends something to the server. */
  | 'query'
  /** Answers whether the session has ended, without asking the server. */
  | 'is-closed';

type Effects = Readonly<Record<string, Effect>>;

export interface QueryMethod {
  /** The position of the SQL among the arguments. Bind arguments follow it. */
  readonly sql: number;
  /** The position of the destination that receives the result, if the method itself scans. */
  readonly into?: number;
  readonly yields: Yield;
  /** The result is handed back unread. */
  readonly returnsRows?: true;
  /** Its rows are maps, by the names of their columns. */
  readonly isByName?: true;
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
  /** The effects of methods. Those under `any` hold for every role. Each method in `queries` is a `query`. */
  readonly effects: Readonly<Partial<Record<Exclude<Role, 'session'> | 'any', Effects>>>;
  /** Package-level functions that act on a handle, with its position among their arguments. */
  readonly functions?: Readonly<Record<string, { readonly effect: Effect; readonly handle: number }>>;
  /** Set if a call whose context has ended is dropped unsent, and its connection stays in use. */
  readonly dropsCancelledCalls?: true;
  /** Set if its pool is an interface, and so is used without a pointer. */
  readonly isInterface?: true;
  /** What gets the `*sql.DB` out of its pool, for a library whose query methods are those of database/sql. */
  readonly toSqlDB?: string;
  /** Set if a query on the pool goes to the transaction that its context comes from. */
  readonly contextCarriesTransaction?: true;
  /** Set if acquiring a connection takes no context and cannot fail, as it connects at the first query. */
  readonly acquiresLazily?: true;
  /** Methods of the user's that the library calls with a transaction. */
  readonly hooks?: RegExp;
  readonly placeholder: '$' | '?';
  readonly support: Support;
}
