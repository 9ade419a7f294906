import { basename } from 'node:path';
import { quote } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { type Query, usesOfLiteral } from '../locks/queries.ts';
import type { LockSite } from '../locks/sites.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { textsOf } from '../resolve/strings.ts';
import { transactionInfixAt } from '../sql/functions.ts';
import { applyEdits, type Edit, settle } from '../text/edits.ts';
import { whyUneditable } from './editable.ts';
import { refuse, type SourceEdit } from './fix.ts';

/** The expressions that a literal ends up in. A variable that is reused for other SQL does not count twice. */
export const readersOf = remembered<readonly Node[]>([], (program, literal) =>
  usesOfLiteral(program, literal).filter((use) => {
    const pieces = textsOf(program, use).flatMap((text) => text.pieces);
    return pieces.some(({ node }) => node === literal) || pieces.every(({ skip }) => skip === undefined);
  }),
);

/**
 * Changes a query's SQL where it is written. SQL that other code also uses, or that cannot be
 * edited there, is written out at the call instead. Offsets are those of the SQL.
 */
export function editSql(program: Program, query: Query, edits: readonly Edit[]): SourceEdit[] {
  const { text, sql, call } = query;
  const isOwn = (literal: Node): boolean =>
    !whyUneditable(program, literal.file) &&
    readersOf(program, literal).length === 1 &&
    text.pieces.filter(({ node }) => node === literal).every(({ skip }, i) => i === 0 || skip !== 0);
  // The whole statement goes one way, so that two fixes of one query agree.
  const touched = query.statement.calls.flatMap(({ at, fn, keys }) => [
    { start: at, end: at + fn.name.length },
    ...keys.flatMap(({ literal }) => literal ?? []),
  ]);
  if (touched.map((range) => text.sourceOf(range)).every((source) => source && isOwn(source.literal))) {
    return edits.map((edit) => {
      const { literal, start, end } = text.sourceOf(edit) as NonNullable<ReturnType<typeof text.sourceOf>>;
      return { file: literal.file, start, end, text: edit.text };
    });
  }
  const embedded = text.pieces.find((piece) => piece.embedded)?.embedded;
  if (embedded)
    refuse(
      call,
      `the SQL is in ${basename(embedded.path)}, which argus does not edit`,
      'Write the statement out at this call, then run argus again.',
    );
  if (!text.isConstant || query.varies)
    refuse(
      call,
      'the SQL is built at run time from text that other code shares',
      'Write the statement out at this call, then run argus again.',
    );
  return [
    {
      file: sql.file,
      start: sql.start,
      end: sql.end,
      text: writtenOut(text.value, edits),
      sql: { value: text.value, edits },
    },
  ];
}

export function writtenOut(value: string, edits: readonly Edit[]): string {
  return quote(applyEdits(value, settle(edits)));
}

function infixEdit({ query, fn, at }: LockSite): Edit {
  const start = at + transactionInfixAt(fn);
  const isUpperCase = query.text.value[start + 1] === 'O';
  return { start, end: start, text: isUpperCase ? 'XACT_' : 'xact_' };
}

/** Turns a session lock's function into the transaction lock of the same mode. */
export function renameToTransactionLock(program: Program, site: LockSite): SourceEdit[] {
  return editSql(program, site.query, [infixEdit(site)]);
}

/** A Go literal of a lock's statement as a transaction lock, without the comment by which sqlc names it. */
export function transactionLockText(site: LockSite): string {
  const { call, query, fn } = site;
  if (!query.text.isConstant || query.varies)
    refuse(
      call,
      'the SQL is built at run time, away from this call',
      'Write the statement out here, then run argus again.',
    );
  const text = applyEdits(query.text.value, fn.scope === 'session' ? [infixEdit(site)] : []);
  return quote(text.replace(/^(?:--.*\r?\n)+/, '').trim());
}
