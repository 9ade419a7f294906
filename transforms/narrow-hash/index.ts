import type { Node } from '../../src/go/node.ts';
import { calledName, calleeOf, enclosingFunction, receiverOf } from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { handsOver, type Span } from '../../src/locks/spans.ts';
import { afterConversions, withoutConversions } from '../../src/resolve/integers.ts';
import { originsOf } from '../../src/resolve/origins.ts';
import { lookup, qualifiedName } from '../../src/resolve/packages.ts';
import type { Program } from '../../src/resolve/program.ts';
import { externalName, referentOf, typeOf, underlying } from '../../src/resolve/types.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { insertAt } from '../../src/rewrite/statements.ts';
import { about, type Rule } from '../../src/rules/rule.ts';

/** Whether a function takes a library's digest and leaves its bytes as they are. */
function readsDigest(program: Program, fn: Node | undefined): boolean {
  const isDigest = (call: Node): boolean => /^Sum\d*$/.test(calledName(call)) && !referentOf(program, calleeOf(call));
  const isChanged = fn?.find('index_expression').some(({ parent }) => parent?.field === 'left');
  return !isChanged && fn?.find('call_expression').some(isDigest) === true;
}

/** How many bits a library's hash fills, if the node is a call of one. */
function bitsOfHash(program: Program, node: Node): number | undefined {
  if (!node.is('call_expression') || referentOf(program, calleeOf(node))) return undefined;
  const receiver = receiverOf(node);
  const isDecoding = receiver && qualifiedName(program, receiver)?.startsWith('encoding/binary.');
  const [, bits] =
    /^hash\/crc(32|64)\.Checksum/.exec(qualifiedName(program, calleeOf(node)) ?? '') ??
    (isDecoding && readsDigest(program, enclosingFunction(node)) ? /^Uint(32|64)$/ : /^Sum(32|64)(?:String)?$/).exec(
      calledName(node),
    ) ??
    [];
  return bits ? Number(bits) : undefined;
}

/** The values that an expression has when each hash behind it is as large as any. None unless it is always a hash. */
function largeValuesOf(program: Program, written: Node, seen: readonly Node[] = []): bigint[] {
  const isConversion = (node: Node): boolean => withoutConversions(program, node) !== node;
  const { sources, unseen } = originsOf(
    program,
    withoutConversions(program, written),
    (node) => isConversion(node) || undefined,
    (found) => found.unseen.length > 0,
  );
  const values = sources.map((source) => {
    const bits = bitsOfHash(program, source);
    // With the top bit set and the next ones clear, it is far from zero whether it is read with a sign or without.
    if (bits) return [bits === 32 ? 0x8000_0000n : 0x8000_0000_8000_0000n];
    return isConversion(source) && !seen.includes(source) ? largeValuesOf(program, source, [...seen, source]) : [];
  });
  const isAlwaysHash = unseen.length === 0 && values.every(({ length }) => length > 0);
  return isAlwaysHash ? values.flat().map((value) => afterConversions(program, written, value)) : [];
}

const widthOf = ({ keys }: LockSite): number => (keys.length === 1 ? 64 : 32);

/** The arguments of a lock or unlock that can be too large for their parameters, by the position of their key. */
function overflowsIn(program: Program, site: LockSite): (Node | undefined)[] {
  return site.keys.map(({ shape, inputs: [input], isConstant }) => {
    if (shape !== '?' || !input || isConstant) return undefined;
    return largeValuesOf(program, input).some((value) => BigInt.asIntN(widthOf(site), value) !== value)
      ? input
      : undefined;
  });
}

const MAY_WRAP = '#nosec G115 -- a hash may wrap around';

/** Converts a key, and tells gosec that the overflow is meant: at the end of the line, if that is free. */
function converted(input: Node, type: string): SourceEdit[] {
  const { file, start, end } = input;
  const line = file.lines.lineAt(end);
  const lineEnd = file.lines.start(line) + file.lines.content(line).trimEnd().length;
  const rest = file.text.slice(end, lineEnd);
  const isFree = !['//', '/*', '`'].some((opening) => rest.includes(opening));
  return [
    insertAt(input, start, `${type}(`),
    insertAt(input, end, isFree ? ')' : ` /* ${MAY_WRAP} */)`),
    ...(isFree ? [insertAt(input, lineEnd, ` // ${MAY_WRAP}`)] : []),
  ];
}

export const narrowHash: Rule<'narrow-hash', { site: LockSite; span: Span }> = {
  kind: 'narrow-hash',
  title: 'Hashed key does not fit its parameter',
  harm: "PostgreSQL's keys are signed: one of 64 bits, or two of 32. A hash that is too large for its parameter is an error, so half of all names or more can never be locked.",
  remedy: 'Convert the hash to int64, or to int32 where there are two keys.',
  changesOnlyKeys: true,

  check: ({ program, pairing }) =>
    [...pairing.spanOf].flatMap(([site, span]) => {
      // bun has an option that sends unsigned numbers as signed ones.
      const input = site.query.handle.driver?.name === 'bun' ? undefined : overflowsIn(program, site).find(Boolean);
      if (!input) return [];
      const message = `${site.fn.name} takes a signed key of ${widthOf(site)} bits here, and fails for each name whose hash is larger`;
      return [{ ...about(site), span, severity: 'high', message }];
    }),

  fixes({ site, span }, { program, analysis: { pairing } }) {
    const type = `int${widthOf(site)}`;
    const recipe = `Convert the hash to ${type} where it is made, for the lock and its unlock alike.`;
    const positions = overflowsIn(program, site).flatMap((input, i) => (input ? [i] : []));
    const unlocks = [...span.unlocks, ...(handsOver(pairing, span) ? pairing.straysFor(site) : [])];
    const edits = [site, ...unlocks.filter(({ keys }) => keys.length > 0)].flatMap((each) =>
      positions.flatMap((position) => {
        const input = overflowsIn(program, each)[position];
        const given = input && typeOf(program, input);
        const isBoxed = externalName(given) === 'any' || underlying(program, given)?.is('interface_type');
        if (!input?.within(each.call) || each.query.route === 'generated' || isBoxed || lookup(program, type, input))
          refuse(each.call, 'the key cannot be converted at this call', recipe);
        return converted(input, type);
      }),
    );
    return [{ title: `Convert the key to ${type}, which changes none that works today`, edits, caveats: [] }];
  },
};
