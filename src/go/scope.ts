import { cached } from '../text/collections.ts';
import type { Node } from './node.ts';
import { CASE_TYPES, FUNCTION_TYPES } from './syntax.ts';

interface Entry {
  readonly name: Node;
  /** The offset from which the name is visible. */
  readonly from: number;
}

const SCOPE_TYPES = new Set([
  ...FUNCTION_TYPES,
  ...CASE_TYPES,
  'block',
  'if_statement',
  'for_statement',
  'expression_switch_statement',
  'type_switch_statement',
  'type_spec',
]);

/** A function's body shares the scope of its parameters. */
function opensScope(node: Node): boolean {
  return SCOPE_TYPES.has(node.type) && !(node.field === 'body' && node.parent?.is(...FUNCTION_TYPES));
}

/** The names that a direct child of a scope declares in it. */
function entriesOf(child: Node): Entry[] {
  const from = (names: readonly Node[], offset: number): Entry[] => names.map((name) => ({ name, from: offset }));
  switch (child.type) {
    case 'short_var_declaration':
      return from(child.list('left'), child.end);
    case 'range_clause':
    case 'receive_statement':
      return child.operator === ':=' ? from(child.list('left'), child.end) : [];
    case 'var_declaration':
    case 'const_declaration':
      return child.children.flatMap((spec) => from(spec.all('name'), spec.end));
    case 'type_declaration':
      return child.children.flatMap((spec) => from(spec.all('name'), spec.start));
    case 'type_parameter_list':
      return child.children.flatMap((parameter) => from(parameter.all('name'), child.start));
    case 'parameter_list': {
      const body = child.parent?.get('body')?.start ?? child.end;
      return child.children.flatMap((parameter) => from(parameter.all('name'), body));
    }
    case 'expression_list':
      return child.field === 'alias' ? from(child.children, (child.next as Node).end) : [];
    case 'for_clause':
    case 'labeled_statement':
      return child.children.flatMap(entriesOf);
    case 'block':
      return opensScope(child) ? [] : child.children.flatMap(entriesOf);
    default:
      return [];
  }
}

const scopes = new WeakMap<Node, Map<string, Entry>>();

function scopeOf(node: Node): Map<string, Entry> {
  return cached(scopes, node, () => {
    const scope = new Map<string, Entry>();
    // A later `:=` of the same name in the same scope assigns; the first one declares.
    for (const entry of node.children.flatMap(entriesOf)) cached(scope, entry.name.text, () => entry);
    return scope;
  });
}

/** The identifier that declares `name` as seen from a node, if it is local to the top-level declaration. */
export function lookupLocal(name: string, at: Node): Node | undefined {
  if (name === '_') return undefined;
  for (let node = at.parent; node; node = node.parent) {
    const entry = opensScope(node) ? scopeOf(node).get(name) : undefined;
    if (entry && (entry.name === at || entry.from <= at.start)) return entry.name;
  }
  return undefined;
}

/** Whether a declaring identifier belongs to a function rather than to the package. */
export function isLocal(declared: Node): boolean {
  return lookupLocal(declared.text, declared) === declared;
}
