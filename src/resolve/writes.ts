import type { Node } from '../go/node.ts';
import { addressed, argumentsOf, asParameter, invocationOf, sidesOf, wholeName } from '../go/syntax.ts';
import { type Program, remembered } from './program.ts';
import { referencesWhere } from './references.ts';
import { fieldsOf, typeOfBraces, underlying } from './types.ts';

/** One of the results of an expression. */
export interface Value {
  readonly node: Node;
  readonly result: number;
}

export interface Write {
  /** The expression that is written to. */
  readonly at: Node;
  /** `element` also covers a range variable, which takes an element of its value. */
  readonly how: 'whole' | 'append' | 'element' | 'unseen';
  readonly value?: Value;
}

function writeAt(target: Node): Write | undefined {
  const parent = target.parent as Node;
  if (addressed(parent) || parent.is('inc_statement', 'dec_statement')) return { at: target, how: 'unseen' };
  if (parent.is('index_expression') && target.field === 'operand') {
    const write = writeAt(parent);
    return write && { ...write, how: 'element' };
  }
  if (parent.is('keyed_element') && target.index === 0 && target.is('identifier')) {
    return { at: target, how: 'whole', value: { node: parent.children[1] as Node, result: 0 } };
  }
  const owner = parent.is('expression_list') ? (parent.parent as Node) : parent;
  const source =
    owner.is('range_clause', 'receive_statement', 'type_switch_statement') &&
    parent !== owner &&
    (owner.get('right') ?? owner.get('value'));
  if (source) return { at: target, how: 'element', value: { node: source, result: 0 } };

  const { targets = [], values = [] } = sidesOf(owner) ?? {};
  const position = targets.indexOf(target);
  const node = values[values.length === 1 ? 0 : position];
  if (position < 0 || !node) return undefined;
  const how = owner.operator === '+=' ? 'append' : /^=?$/.test(owner.operator) ? 'whole' : 'unseen';
  return { at: target, how, value: { node, result: values.length === 1 ? position : 0 } };
}

/** Literals of the field's struct that set it by position. */
function positionalWrites(program: Program, field: Node): Write[] {
  const struct = field.closest((node) => node.is('struct_type'));
  const typeName = struct?.parent?.is('type_spec') ? struct.parent.get('name') : undefined;
  const position = fieldsOf(struct).indexOf(field);
  if (!typeName || position < 0) return [];
  return referencesWhere(program, typeName, new RegExp(`${typeName.text}(?:\\[.*\\])?\\{`)).flatMap((use): Write[] => {
    const braces = (use.parent?.is('qualified_type') ? use.parent : use).parent?.get('body');
    const node = braces?.is('literal_value') ? braces.children[position] : undefined;
    if (!node || node.is('keyed_element') || underlying(program, typeOfBraces(program, braces as Node)) !== struct)
      return [];
    return [{ at: node, how: 'whole', value: { node, result: 0 } }];
  });
}

/** Text in which a name can be written to: as a key, before an assignment or `++`, or after `&`. */
function mayWrite(name: string): RegExp {
  return new RegExp(
    `${name}(?:\\[.*\\])?\\s*(?::|=[^=]|[-+*/%&|^<>]+=|\\+\\+|--|,[^\\n]*[^=!<>]=[^=])|&[\\w.]*${name}`,
  );
}

/** Everything that gives a variable, constant or field a value, its declaration included. */
export const writesTo = remembered<readonly Write[]>([], (program, declared) => {
  const isField = declared.closest((node) => node.is('field_declaration')) !== undefined;
  const uses = referencesWhere(program, declared, mayWrite(declared.text)).filter(
    (use) => isField || use.field !== 'key',
  );
  const writes = [declared, ...uses.map(wholeName)].flatMap((use) => writeAt(use) ?? []);
  return isField ? [...writes, ...positionalWrites(program, declared)] : writes;
});

/** The value of a variable or constant that is only ever given one. */
export function onlyValueOf(program: Program, declared: Node): Node | undefined {
  const owner = declared.parent as Node;
  if (owner.is('variadic_parameter_declaration', 'field_declaration')) return undefined;
  const [write, ...others] = owner.is('const_spec') ? [writeAt(declared)] : writesTo(program, declared);
  if (owner.is('parameter_declaration')) {
    // `defer func(id int64) { … }(key)` passes its parameter one value.
    const { fn, position = 0 } = asParameter(declared) ?? {};
    const call = fn?.is('func_literal') && !write ? invocationOf(fn) : undefined;
    return call && argumentsOf(call)[position];
  }
  if (others.length > 0 || write?.how !== 'whole' || write.at !== declared) return undefined;
  return write.value?.result === 0 ? write.value.node : undefined;
}
