import { applyEdits, type Edit, settle } from '../text/edits.ts';
import { skipBrackets, skipQuoted } from './outline.ts';

interface Bridged {
  readonly text: string;
  originalOffset(offset: number): number;
}

/** Each probe parses a call again, so deeply nested ones would cost quadratic time. */
const MAX_PROBE_CHARS = 4_000_000;

/**
 * Respells valid Go that tree-sitter-go rejects, for the parser's eyes only: `new` or `make` called
 * with a value, and a `const` or `var` group that closes on the line of its last entry.
 */
export function bridgeGrammarGaps(text: string, parses: (source: string) => boolean): Bridged {
  const candidates = /["'`/]|\b(?:new|make|const|var)\s*\(/g;
  const found: { word: string; start: number; end: number }[] = [];
  let probeChars = 0;
  for (let match = candidates.exec(text); match && probeChars < MAX_PROBE_CHARS; match = candidates.exec(text)) {
    const { 0: word, index: start } = match;
    if (word.length === 1) candidates.lastIndex = Math.max(skipQuoted(text, start), start + 1);
    else {
      const end = skipBrackets(text, start + word.length - 1);
      found.push({ word, start, end });
      probeChars += end - start;
    }
  }

  // Nested calls are judged on their own, so the probe leaves them out.
  const takesValue = (args: string): boolean =>
    parses(`var _ = f${args.replace(/\b(?:new|make)\s*\([^()]*\)/g, 'x').replace(/\b(?:new|make)\b/g, 'f')}`);
  const edits: Edit[] = [];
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
