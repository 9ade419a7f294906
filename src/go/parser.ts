import type { Parser, Tree } from 'web-tree-sitter';
import { readAsset } from '../text/assets.ts';
import { LIMITS } from '../text/limits.ts';
import { tune } from '../text/tuning.ts';
import type { Declaration } from './file.ts';
import { bridgeGrammarGaps, conversionAsCall } from './gaps.ts';
import type { Field, NodeType } from './grammar.ts';
import { Node } from './node.ts';

export class ParseFailure {
  constructor(
    readonly offset: number,
    readonly reason: string,
  ) {}
}

let parser: Parser;
let loading: Promise<void> | undefined;
/** Indexed by the grammar's ids. Unnamed tokens have no entry in `namedTypes`. */
let namedTypes: (NodeType | undefined)[];

export function loadGoParser(): Promise<void> {
  loading ??= (async () => {
    const { Language, Parser } = await import('web-tree-sitter');
    tune();
    await Parser.init({ wasmBinary: readAsset('web-tree-sitter.wasm') });
    const language = await Language.load(readAsset('tree-sitter-go.wasm'));
    parser = new Parser().setLanguage(language);
    namedTypes = language.types.map((type, id) => (language.nodeTypeIsNamed(id) ? (type as NodeType) : undefined));
  })();
  return loading;
}

function withTree<T>(source: string, read: (tree: Tree) => T): T {
  const tree = parser.parse(`${source}\n`) as Tree;
  try {
    return read(tree);
  } finally {
    tree.delete();
  }
}

export function parseDeclaration(declaration: Declaration): Node | ParseFailure {
  const { start, text } = declaration;
  if (text.length > LIMITS.declarationChars) {
    return new ParseFailure(start, `the declaration is longer than the limit of ${LIMITS.declarationChars} characters`);
  }
  const plain = withTree(text, (tree) => !tree.rootNode.hasError && copy(tree, declaration, (at) => start + at));
  if (plain) return plain;
  const bridged = bridgeGrammarGaps(text, (probe) => withTree(probe, (tree) => !tree.rootNode.hasError));
  const offsetOf = (at: number): number => start + Math.min(bridged.originalOffset(at), text.length);
  return withTree(bridged.text, (tree) =>
    tree.rootNode.hasError
      ? new ParseFailure(offsetOf(firstError(tree)), 'the Go code does not parse')
      : copy(tree, declaration, offsetOf),
  );
}

function firstError(tree: Tree): number {
  let node = tree.rootNode;
  for (;;) {
    const broken = node.children.find((child) => child.hasError || child.isMissing);
    if (!broken) return node.isError || node.isMissing ? node.startIndex : node.endIndex;
    node = broken;
  }
}

/** Wrappers that carry no meaning: their children belong to their parent. */
const TRANSPARENT = new Set(['statement_list', 'literal_element', 'var_spec_list', 'import_spec_list']);
const LEAVES = /identifier$|(?:string|int|float|rune)_literal$/;
const HAS_OPERATOR = /^(?:binary_expression|unary_expression|assignment_statement|range_clause|receive_statement)$/;

function copy(tree: Tree, declaration: Declaration, offsetOf: (at: number) => number): Node | ParseFailure {
  const cursor = tree.walk();
  const file = new Node('source_file', declaration.start, declaration.end, undefined, undefined, declaration, 0);
  const copyChildren = (parent: Node, inherited: Field | undefined, depth: number): boolean => {
    if (depth > LIMITS.depth) return false;
    if (!cursor.gotoFirstChild()) return true;
    do {
      const type = namedTypes[cursor.nodeTypeId];
      if (type === undefined) {
        if (HAS_OPERATOR.test(parent.type)) parent.operator ||= cursor.nodeType;
        continue;
      }
      if (type === 'comment') continue;
      const field = (cursor.currentFieldName as Field | null) ?? inherited;
      if (TRANSPARENT.has(type)) {
        if (!copyChildren(parent, type === 'statement_list' ? 'statement' : field, depth + 1)) return false;
        continue;
      }
      const start = offsetOf(cursor.startIndex);
      const end = offsetOf(cursor.endIndex);
      const node = new Node(type, start, end, field, parent, declaration, parent.children.length);
      parent.children.push(node);
      if (!LEAVES.test(type) && !copyChildren(node, undefined, depth + 1)) return false;
      if (type === 'type_conversion_expression') parent.children[node.index] = conversionAsCall(node);
    } while (cursor.gotoNextSibling());
    cursor.gotoParent();
    // A copy has no spare room, which would otherwise be half of a tree's memory.
    parent.children = parent.children.slice();
    return true;
  };
  const complete = copyChildren(file, undefined, 0);
  cursor.delete();
  const [root] = file.children;
  if (!complete) return new ParseFailure(file.start, `the code nests deeper than the limit of ${LIMITS.depth} levels`);
  if (
    !root ||
    file.children.length > 1 ||
    !/_declaration$|^package_clause$/.test(root.type) ||
    root.is('short_var_declaration')
  ) {
    return new ParseFailure((file.children[1] ?? file).start, 'the Go code does not parse');
  }
  // The grammar lets any expression be deferred or started, and Go only a call.
  const notCall = root
    .find('defer_statement', 'go_statement')
    .find(({ children }) => !children[0]?.is('call_expression'));
  return notCall ? new ParseFailure(notCall.start, 'the Go code does not parse: defer and go need a call') : root;
}
