import type { Range } from '../text/edits.ts';
import type { Declaration, GoFile } from './file.ts';
import type { Field, NodeType } from './grammar.ts';

/**
 * A node of tree-sitter's Go grammar, copied out of WebAssembly. Comments and punctuation are left
 * out, and the statements of a block or case are its children under the field `statement`.
 */
export class Node implements Range {
  children: Node[] = [];
  /** The operator of an expression or assignment; `:=` on a range or receive clause that declares. */
  operator = '';

  constructor(
    readonly type: NodeType,
    readonly start: number,
    readonly end: number,
    readonly field: Field | undefined,
    readonly parent: Node | undefined,
    readonly declaration: Declaration,
    /** The position among the parent's children. */
    readonly index: number,
  ) {}

  get file(): GoFile {
    return this.declaration.file;
  }

  get text(): string {
    return this.file.text.slice(this.start, this.end);
  }

  get line(): number {
    return this.file.lines.lineAt(this.start);
  }

  get next(): Node | undefined {
    return this.parent?.children[this.index + 1];
  }

  is(...types: NodeType[]): boolean {
    return types.includes(this.type);
  }

  get(field: Field): Node | undefined {
    return this.children.find((child) => child.field === field);
  }

  /** The child in a field that the grammar requires. */
  child(field: Field): Node {
    const child = this.get(field);
    if (!child) throw new Error(`a ${this.type} has no ${field}`);
    return child;
  }

  all(field: Field): Node[] {
    return this.children.filter((child) => child.field === field);
  }

  /** The elements of a list-valued field: arguments, or one side of an assignment. */
  list(field: Field): readonly Node[] {
    return this.get(field)?.children ?? [];
  }

  /** The nearest node, from this one upwards, that passes the test. */
  closest(test: (node: Node) => boolean): Node | undefined {
    let node: Node | undefined = this;
    while (node && !test(node)) node = node.parent;
    return node;
  }

  within(ancestor: Node): boolean {
    return this.declaration === ancestor.declaration && ancestor.start <= this.start && this.end <= ancestor.end;
  }

  /** This node and all below it that have one of the types, in source order. */
  find(...types: NodeType[]): Node[] {
    const found: Node[] = [];
    const visit = (node: Node): void => {
      if (types.includes(node.type)) found.push(node);
      for (const child of node.children) visit(child);
    };
    visit(this);
    return found;
  }
}
