import { approachTo } from '../flow/calls.ts';
import type { GoFile } from '../go/file.ts';
import { STRING_TYPES, stringValue } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, callTaking } from '../go/syntax.ts';
import { effectOf } from '../resolve/effects.ts';
import type { Handle } from '../resolve/handles.ts';
import { originsOf } from '../resolve/origins.ts';
import { packageOf } from '../resolve/packages.ts';
import { openingsOf } from '../resolve/pool-size.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { declarationsMentioning } from '../resolve/references.ts';
import { textsOf } from '../resolve/strings.ts';
import { type SqlEffects, sqlEffectsOf } from '../sql/effects.ts';
import { unique } from '../text/collections.ts';
import { usesOfLiteral } from './queries.ts';
import type { LockSite } from './sites.ts';

/** What the SQL that a library call sends does. Empty if none of its arguments is text that can be read. */
export function sqlSentBy(program: Program, call: Node): SqlEffects[] {
  const isText = (argument: Node): boolean => !argument.is('func_literal');
  const texts = argumentsOf(call)
    .filter(isText)
    .map((argument) => textsOf(program, argument));
  const sql = texts.find((variants) => variants.some(({ pieces }) => pieces.some(({ skip }) => skip !== undefined)));
  return (sql ?? []).map(({ value }) => sqlEffectsOf(value));
}

/** Only spares parsing: a declaration without any of these words cannot hold such a statement. */
const MAY_SET_STATE = /["`;]\s*(?:set|prepare|load)\s|set_config|create\s+(?:\w+\s+)?temp/i;

export interface SessionSetting {
  readonly call: Node;
  readonly pool: Handle;
  /** What it sets, in words for a message. */
  readonly what: string;
}

const settingsIn = remembered<readonly SessionSetting[], readonly GoFile[]>([], (program, files) =>
  files
    .filter(({ text, isSupport }) => !isSupport && MAY_SET_STATE.test(text))
    .flatMap(({ declarations }) => declarations.filter(({ text }) => MAY_SET_STATE.test(text)))
    .flatMap(({ root }) => root?.find(...STRING_TYPES).filter(({ text }) => MAY_SET_STATE.test(text)) ?? [])
    .flatMap((literal) => usesOfLiteral(program, literal).flatMap((sql) => callTaking(sql) ?? []))
    .flatMap((call) => {
      const { effect, handle } = effectOf(program, call) ?? {};
      const isOnPool = effect === 'query' && (handle?.role === 'pool' || handle?.role === 'mixed');
      return (isOnPool ? sqlSentBy(program, call) : []).flatMap(({ sessionState: what }) =>
        what && handle ? [{ call, pool: handle, what }] : [],
      );
    }),
);

/**
 * The statements that are sent to a pool and leave something in whichever session they are given. They are looked for
 * in the packages that open the lock's pool or lead to the lock, and in those that they import.
 */
export function sessionSettingsNear(program: Program, { call, query }: LockSite): SessionSetting[] {
  const { sources } = originsOf(program, query.handle.root, () => undefined);
  const near = unique([call, ...sources, ...approachTo(program, [call]).functions].map(({ file }) => file.dir));
  const imported = near.flatMap((dir) => [...(program.scan.graph.imports.get(dir) ?? [])]);
  const own = openingsOf(program, query.handle.root);
  const mayBeSamePool = ({ pool }: SessionSetting): boolean => {
    const other = openingsOf(program, pool.root);
    const isTraced = own.unseen.length + other.unseen.length === 0;
    return other.sources.some((source) => own.sources.includes(source)) || !isTraced;
  };
  return unique([...near, ...imported])
    .flatMap((dir) => settingsIn(program, program.filesIn(dir)))
    .filter(mayBeSamePool);
}

/** A string in the lock's package that names something of PostgreSQL's. */
export function literalNear(program: Program, { call }: LockSite, name: string): Node | undefined {
  return declarationsMentioning(packageOf(program, call.file), name)
    .flatMap(({ root }) => root?.find(...STRING_TYPES) ?? [])
    .find((node) => stringValue(node).includes(name));
}
