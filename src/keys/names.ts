import { basename } from 'node:path';
import { callersOf } from '../flow/calls.ts';
import type { Node } from '../go/node.ts';
import { calledName, receiverTypeName } from '../go/syntax.ts';
import { importPathOf } from '../project/modules.ts';
import type { Program } from '../resolve/program.ts';
import { functionCalled } from '../resolve/types.ts';
import type { KeyName } from './registry.ts';

/** The words that revive and staticcheck want in capitals. */
const INITIALISMS = new Set(
  `acl amqp api ascii cpu css db dns eof gid guid html http https id ip json lhs qps ram rhs rpc rtp sip sla smtp sql ssh
   tcp tls ts ttl udp ui uid uri url utf8 uuid vm xml xmpp xsrf xss`.split(/\s+/),
);

/** Words that say how a lock is taken, or that fit any code, and so say nothing about what the lock guards. */
const EMPTY_WORDS = new Set(
  `acquire advisory conn context ctx db get held hold impl init lock locked locker locking locks main must mutex new
   obtain pg pgx postgres postgresql release sql take try tx txn unlock xact`.split(/\s+/),
);

/** Words that can be part of a name, but make a poor one by themselves. */
const WEAK_WORDS = new Set(
  `and app client common database do driver exec execute for handle helper helpers if in internal is manager once pkg repo
   repository run server service session start storage store transaction under util utils with`.split(/\s+/),
);

const JOINS = /^(?:and|for|if|in|is|under|with)$/;

function wordsOf(text: string): string[] {
  const words = text.match(/\p{Lu}{2,}s?(?!\p{Ll})\p{Nd}*|\p{Lu}?\p{Ll}+\p{Nd}*|[\p{L}\p{Nd}]+/gu) ?? [];
  return words.map((word) => word.toLowerCase());
}

/** A text as part of an exported Go name: "api-keys" is APIKeys. */
export function goName(text: string): string {
  return wordsOf(text)
    .map((word) => {
      if (word === 'ids') return 'IDs';
      const isInitialism = INITIALISMS.has(word) || INITIALISMS.has(word.replace(/\d+$/, ''));
      return isInitialism ? word.toUpperCase() : word.replace(/^./u, (first) => first.toUpperCase());
    })
    .join('');
}

function tellingWords(text: string): string[] {
  const words = wordsOf(text).filter((word) => !EMPTY_WORDS.has(word));
  const isContent = (word: string): boolean => !JOINS.test(word);
  return words.slice(Math.max(words.findIndex(isContent), 0), words.findLastIndex(isContent) + 1);
}

/** The first candidate that tells a reader something, or else the first that has any word left. */
function bestOf(candidates: Iterable<string>): string | undefined {
  let weak: string[] = [];
  for (const candidate of candidates) {
    const words = tellingWords(candidate);
    if (words.some((word) => !WEAK_WORDS.has(word))) return words.join('-');
    if (weak.length === 0) weak = words;
  }
  return weak.join('-') || undefined;
}

/** Names for what a lock guards, the likeliest first: its function, that function's type and only caller, and the work. */
function* resourcesAt(program: Program, at: Node): Generator<string> {
  const { root, names } = at.declaration;
  yield names[0] ?? '';
  if (root?.is('function_declaration', 'method_declaration')) {
    yield receiverTypeName(root) ?? '';
    const callers = new Set(callersOf(program, root).callers.map(({ call }) => call.declaration.names[0] ?? ''));
    if (callers.size === 1) yield* callers;
    for (const call of root.find('call_expression')) {
      // A call under `if err != nil` is not the work.
      const branch = call.closest((node) => node.field === 'consequence' && !at.within(node));
      const isHandler = branch?.parent?.child('condition').operator === '!=';
      const work = call.start >= at.end && !isHandler ? functionCalled(program, call) : undefined;
      if (work && !work.file.isSupport) yield `${receiverTypeName(work) ?? ''} ${calledName(call)}`;
    }
  }
  const stem = basename(at.file.path, '.go');
  if (stem.length > 2) yield stem;
}

/** A name for the lock that is taken at a node. It is only a proposal, and no verdict rests on it. */
export function suggestedName(program: Program, at: Node): KeyName {
  const { dir, packageName = '' } = at.file;
  const module = program.moduleOf(at.file);
  const path = (module ? importPathOf(module, dir) : dir).split(/[/\\]/).filter((part) => !/^(?:v\d+|cmd)$/.test(part));
  const domain = (packageName === 'main' ? bestOf(path.reverse()) : wordsOf(packageName).join('-')) || 'app';
  return { domain, resource: bestOf(resourcesAt(program, at)) ?? domain };
}

/** Reads `domain:resource`; a string is the reason why it is not a name. */
export function parseName(text: string): KeyName | string {
  const [, domain = '', resource = ''] = /^([^:]*):(.*)$/s.exec(text) ?? [];
  const name = { domain: domain.trim(), resource: resource.trim() };
  return name.domain && name.resource ? name : 'write it as domain:resource, with text on both sides';
}
