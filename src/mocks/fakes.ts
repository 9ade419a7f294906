import { STRING_TYPES, stringValue } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, calledName, calleeOf, callTaking } from '../go/syntax.ts';
import type { LockSite } from '../locks/sites.ts';
import { destinationsOf } from '../resolve/forward.ts';
import { originsOf } from '../resolve/origins.ts';
import { qualifiedName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import type { SiteChange } from './changes.ts';
import { isTest, type Suite } from './suite.ts';

const COMPARES =
  /^(?:(?:strings|bytes|slices)\.(?:Contains|Has\w+fix|Equal\w*|Index|Count)|regexp\.(?:Must)?(?:Compile|Match\w*)|reflect\.DeepEqual|github\.com\/stretchr\/testify\/(?:assert|require)\.(?:Equal|Contains|Regexp)\w*)$/;

function isCompared(program: Program, use: Node): boolean {
  const { parent } = use;
  if (parent?.is('binary_expression')) return parent.operator === '==' || parent.operator === '!=';
  if (parent?.parent?.is('expression_case')) return true;
  const call = callTaking(use);
  const isErrorText = (node: Node): boolean => node.is('call_expression') && calledName(node) === 'Error';
  return (
    call !== undefined &&
    COMPARES.test(qualifiedName(program, calleeOf(call)) ?? '') &&
    !argumentsOf(call).some(isErrorText)
  );
}

/** The strings in a package's tests that speak of a lock and are compared with something, as in a hand-written fake of the database. */
export function comparedStrings(suite: Suite, dir: string): Node[] {
  return suite.files
    .filter((file) => file.dir === dir && isTest(file))
    .flatMap((file) => file.declarations.filter(({ text }) => /advisory_/i.test(text)))
    .flatMap(({ root }) => root?.find(...STRING_TYPES) ?? [])
    .filter((literal) => /advisory_/i.test(stringValue(literal)))
    .filter((literal) => destinationsOf(suite.program, literal).some((use) => isCompared(suite.program, use)));
}

/** Whether a string is part of a statement that will no longer be sent in the same way. */
export function isOutdatedBy(literal: Node, { kind, before, after }: SiteChange): boolean {
  const text = stringValue(literal).toLowerCase();
  const isIn = (sql: string | undefined): boolean => sql?.toLowerCase().includes(text) === true;
  return isIn(before.query.text.value) && (kind === 'begins' || !isIn(after?.query.text.value));
}

/** A value of the user's own making that a test puts in place of a site's handle. It knows only the calls that the code makes now. */
export function fakeHandle(suite: Suite, program: Program, { call, query: { handle } }: LockSite): Node | undefined {
  if (!handle.access?.viaInterface) return undefined;
  const sourcesIn = (code: Program): readonly Node[] => originsOf(code, handle.root, () => undefined).sources;
  const real = sourcesIn(program);
  const tests = suite.testsOf(call.declaration);
  return sourcesIn(suite.program).find(
    (source) =>
      !real.includes(source) &&
      (source.is('composite_literal') || (source.is('call_expression') && calledName(source) === 'new')) &&
      suite.testsOf(source.declaration).some((test) => tests.includes(test)),
  );
}
