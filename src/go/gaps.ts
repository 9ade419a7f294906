import { applyEdits, type Edit, type Range, settle } from '../text/edits.ts';
import type { Field, NodeType } from './grammar.ts';
import { Node } from './node.ts';
import { skipBrackets, skipQuoted } from './outline.ts';

interface Bridged {
  readonly text: string;
  originalOffset(offset: number): number;
}

/** Each probe parses a call again, so deeply nested ones would cost quadratic time. */
const MAX_PROBE_CHARS = 4_000_000;

/**
 * Respells valid Go that tree-sitter-go rejects, for the parser's eyes only: `new` or `make` called
 * with a value, a `const` or `var` group that closes on the line of its last entry, an empty first
 * statement of a `switch` or `if`, a method of a type literal, and a comment that ends a statement
 * by spanning lines.
 */
export function bridgeGrammarGaps(text: string, parses: (source: string) => boolean): Bridged {
  const candidates = /["'`/]|\b(?:(?:new|make|const|var)\s*\(|(?:switch|if)\s*;|(?:interface|struct)\s*\{)/g;
  const edits: Edit[] = [];
  const found: { word: string; start: number; end: number }[] = [];
  let probeChars = 0;
  for (let match = candidates.exec(text); match && probeChars < MAX_PROBE_CHARS; match = candidates.exec(text)) {
    const { 0: word, index: start } = match;
    const last = start + word.length - 1;
    if (word.length === 1) {
      const end = Math.max(skipQuoted(text, start), start + 1);
      if (/^\/\*.*\n/s.test(text.slice(start, end))) edits.push({ start, end, text: '\n'.padEnd(end - start) });
      candidates.lastIndex = end;
    } else if (word.endsWith(';')) edits.push({ start: last, end: last + 1, text: ' ' });
    else {
      const end = skipBrackets(text, last);
      probeChars += end - start;
      if (word.endsWith('(')) found.push({ word, start, end });
      else if (/^\)?\.\w/.test(text.slice(end, end + 3)) && !/\.\($/.test(text.slice(Math.max(start - 2, 0), start))) {
        edits.push({ start, end, text: 'X'.repeat(end - start) });
        candidates.lastIndex = end;
      }
    }
  }

  // Nested calls are judged on their own, so the probe leaves them out.
  const takesValue = (args: string): boolean =>
    parses(`var _ = f${args.replace(/\b(?:new|make)\s*\([^()]*\)/g, 'x').replace(/\b(?:new|make)\b/g, 'f')}`);
  for (const { word, start, end } of found) {
    if (/^(?:const|var)/.test(word)) edits.push({ start: end - 1, end: end - 1, text: '\n' });
    else if (takesValue(text.slice(start + word.length - 1, end))) edits.push({ start, end: start + 1, text: 'X' });
  }
  const settled = settle(edits);
  const inserted = settled.filter((edit) => edit.start === edit.end).map((edit, index) => edit.start + index);
  return {
    text: applyEdits(text, settled),
    originalOffset: (offset) => offset - inserted.filter((at) => at < offset).length,
  };
}

/** The grammar reads `f[T](x)` and `jobs[name](x)` as conversions. They are nearly always calls, and become ones here. */
export function conversionAsCall(conversion: Node): Node {
  const [generic, operand] = conversion.children;
  const [callee, typeArguments] = generic?.is('generic_type') ? generic.children : [];
  if (!generic || !operand || !callee || !typeArguments) return conversion;
  const add = (parent: Node, like: Range, type: NodeType, field?: Field): Node => {
    const node = new Node(type, like.start, like.end, field, parent, parent.declaration, parent.children.length);
    parent.children.push(node);
    return node;
  };
  const adopt = (parent: Node, node: Node, field: Field | undefined): void => {
    const copy = add(parent, node, node.type, field);
    copy.operator = node.operator;
    for (const child of node.children) adopt(copy, child, child.field);
  };

  const { start, end, field, parent, declaration, index } = conversion;
  const call = new Node('call_expression', start, end, field, parent, declaration, index);
  const [qualifier, name] = callee.children;
  const fn = add(call, callee, name ? 'selector_expression' : 'identifier', 'function');
  if (qualifier && name) {
    add(fn, qualifier, 'identifier', 'operand');
    add(fn, name, 'field_identifier', 'field');
  }
  adopt(call, typeArguments, 'type_arguments');
  adopt(add(call, { start: generic.end, end }, 'argument_list', 'arguments'), operand, undefined);
  return call;
}
