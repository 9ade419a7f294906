import { constructedType, driverType, hasMember, memberType } from '../drivers/lookup.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, calleeOf, FUNCTION_TYPES, resultsOf, sidesOf, unparen } from '../go/syntax.ts';
import { importedPackage, importOf, lookup, lookupIn, packageOf, qualifiedName } from './packages.ts';
import { type Program, remembered } from './program.ts';

/** A type whose source is not at hand: `import/path.Name`, or a predeclared name. */
export interface ExternalType {
  readonly kind: 'external';
  readonly name: string;
  readonly isPointer: boolean;
}

/** A pointer and its base count as one type, as they do for selectors. Undefined means unknown. */
export type GoType =
  | ExternalType
  | { readonly kind: 'named'; readonly spec: Node }
  | { readonly kind: 'literal'; readonly node: Node }
  | undefined;

/** A field or method, and the embedded fields that promote it. */
export type Member = { readonly via: readonly Node[] } & (
  | { readonly declared: Node; readonly owner?: undefined }
  | { readonly declared?: undefined; readonly owner: ExternalType }
);

function external(name: string | undefined, isPointer = true): GoType {
  return name === undefined ? undefined : { kind: 'external', name, isPointer };
}

function pointerTo(type: GoType, isPointer = true): GoType {
  return type?.kind === 'external' ? { ...type, isPointer } : type;
}

export function externalName(type: GoType): string | undefined {
  return type?.kind === 'external' ? type.name : undefined;
}

const PREDECLARED = /^(?:u?int(?:8|16|32|64)?|bool|string|error|any|byte|rune)$/;

/** The type that a type expression denotes, read with the imports of its own file. */
export const typeDenoted: (program: Program, node: Node) => GoType = remembered<GoType>(
  undefined,
  (program, written) => {
    const node = unparen(written);
    if (node.is('pointer_type') || node.operator === '*')
      return pointerTo(typeDenoted(program, node.children[0] as Node));
    if (node.is('generic_type', 'type_elem', 'type_constraint')) return typeDenoted(program, node.children[0] as Node);
    if (!node.is('type_identifier', 'identifier', 'qualified_type', 'selector_expression')) {
      return node.type.endsWith('_type') ? { kind: 'literal', node } : undefined;
    }
    const spec = declarationOf(program, node.children[1] ?? node)?.parent;
    if (spec?.is('type_spec')) return { kind: 'named', spec };
    if (spec) return spec.is('type_alias') ? typeDenoted(program, spec.child('type')) : undefined;
    const dotted = node.file.imports.filter(({ alias }) => alias === '.').map(({ path }) => `${path}.${node.text}`);
    const predeclared = PREDECLARED.test(node.text) ? node.text : undefined;
    return external(qualifiedName(program, node) ?? predeclared ?? dotted.find(driverType), false);
  },
);

/** The struct, interface, slice or other literal beneath a type. */
export function underlying(program: Program, type: GoType): Node | undefined {
  const seen = new Set<Node>();
  let current = type;
  while (current?.kind === 'named' && !seen.has(current.spec)) {
    seen.add(current.spec);
    current = typeDenoted(program, current.spec.child('type'));
  }
  return current?.kind === 'literal' ? current.node : undefined;
}

/** The identifiers that name a struct's fields, in order. An embedded field is named by its type. */
export function fieldsOf(struct: Node | undefined): Node[] {
  if (!struct?.is('struct_type')) return [];
  return (struct.children[0] as Node).children.flatMap((field) =>
    field.get('name') ? field.all('name') : field.child('type').find('type_identifier').slice(0, 1),
  );
}

function isEmbedded(field: Node): boolean {
  return field.is('type_identifier') && field.closest((node) => node.is('field_declaration')) !== undefined;
}

export function memberOf(program: Program, type: GoType, name: string, from: Node): Member | undefined {
  const seen = new Set<Node>();
  const queue: { type: GoType; via: Node[] }[] = [{ type, via: [] }];
  for (const { type: current, via } of queue) {
    if (current?.kind === 'external' && hasMember(current.name, name)) return { owner: current, via };
    if (current?.kind === 'named') {
      const { spec } = current;
      const method = lookupIn(packageOf(program, spec.file), name, from.file, spec.get('name')?.text);
      if (method) return { declared: method, via };
    }
    const literal = underlying(program, current);
    if (!literal || seen.has(literal)) continue;
    seen.add(literal);
    const elements = literal.is('interface_type') ? literal.children : [];
    const fields = fieldsOf(literal);
    const declared = [...fields, ...elements.flatMap((element) => element.all('name'))].find(
      ({ text }) => text === name,
    );
    if (declared) return { declared, via };
    for (const field of fields.filter(isEmbedded))
      queue.push({ type: typeOfDeclared(program, field), via: [...via, field] });
    for (const element of elements.filter((node) => node.is('type_elem'))) {
      queue.push({ type: typeDenoted(program, element), via });
    }
  }
  return undefined;
}

/** The type of the composite literal whose braces these are, even where it is left out. */
export function typeOfBraces(program: Program, braces: Node): GoType {
  const parent = braces.parent as Node;
  if (parent.is('composite_literal')) return typeDenoted(program, parent.child('type'));
  return elementOf(program, typeOfBraces(program, parent.is('keyed_element') ? (parent.parent as Node) : parent));
}

/** The identifier that declares what a name refers to, if its source is at hand. */
export const declarationOf: (program: Program, name: Node) => Node | undefined = remembered<Node | undefined>(
  undefined,
  (program, name) => {
    const parent = name.parent as Node;
    if (parent.is('selector_expression', 'qualified_type') && name.index === 1) {
      const operand = parent.children[0] as Node;
      const imported = importOf(program, operand);
      if (imported) return lookupIn(importedPackage(program, imported), name.text, name.file);
      return memberOf(program, typeOf(program, operand), name.text, name)?.declared;
    }
    if (name.field === 'name') return name;
    if (name.field === 'key' && parent.is('keyed_element')) {
      const literal = underlying(program, typeOfBraces(program, parent.parent as Node));
      if (literal?.is('struct_type')) return fieldsOf(literal).find(({ text }) => text === name.text);
    }
    return name.is('package_identifier') ? undefined : lookup(program, name.text, name);
  },
);

/** What `x` or `a.x` refers to. */
export function referentOf(program: Program, expression: Node): Node | undefined {
  const node = unparen(expression);
  if (node.is('selector_expression')) return declarationOf(program, node.child('field'));
  return node.is('identifier') ? declarationOf(program, node) : undefined;
}

/** The function or method that a call runs, if it is fixed and its source is at hand. */
export function functionCalled(program: Program, call: Node): Node | undefined {
  const callee = calleeOf(call);
  const fn = callee.is('func_literal') ? callee : referentOf(program, callee)?.parent;
  return fn?.is(...FUNCTION_TYPES) ? fn : undefined;
}

function elementOf(program: Program, type: GoType): GoType {
  const literal = underlying(program, type);
  const element = literal?.is('variadic_parameter_declaration')
    ? literal.get('type')
    : (literal?.get('element') ?? literal?.get('value'));
  return element && typeDenoted(program, element);
}

export const typeOfDeclared: (program: Program, name: Node) => GoType = remembered<GoType>(
  undefined,
  (program, name) => {
    if (isEmbedded(name)) {
      const field = name.closest((node) => node.is('field_declaration')) as Node;
      return pointerTo(typeDenoted(program, field.child('type')), field.text.startsWith('*'));
    }
    const owner = (name.parent?.is('expression_list') ? name.parent.parent : name.parent) as Node;
    if (owner.is('method_elem', 'variadic_parameter_declaration', ...FUNCTION_TYPES))
      return { kind: 'literal', node: owner };
    if (owner.is('type_spec', 'type_alias', 'type_parameter_declaration')) return undefined;
    const written = owner.get('type');
    if (written) return typeDenoted(program, written);
    if (owner.is('type_switch_statement')) return typeOf(program, owner.child('value'));
    if (owner.is('receive_statement')) return name.index === 0 ? typeOf(program, owner.child('right')) : undefined;
    if (owner.is('range_clause')) {
      const ranged = typeOf(program, owner.child('right'));
      const isElement = name.index === 1 || underlying(program, ranged)?.is('channel_type');
      return isElement ? elementOf(program, ranged) : undefined;
    }
    const { targets = [], values = [] } = sidesOf(owner) ?? {};
    const position = targets.indexOf(name);
    const value = values[values.length === 1 ? 0 : position];
    if (!value || values.length > 1 || position === 0) return value && typeOf(program, value);
    return unparen(value).is('call_expression') ? resultOf(program, unparen(value), position) : undefined;
  },
);

function resultOf(program: Program, call: Node, position: number): GoType {
  const callee = calleeOf(call);
  const signature = underlying(program, typeOf(program, callee));
  if (signature) {
    const result = resultsOf(signature)[position];
    return result && typeDenoted(program, result.type);
  }
  if (position > 0) return undefined;
  const [first] = argumentsOf(call);
  if (callee.is('identifier') && /^(?:new|make)$/.test(callee.text) && !referentOf(program, callee)) {
    return first && pointerTo(typeDenoted(program, first) ?? typeOf(program, first));
  }
  const qualified = qualifiedName(program, callee);
  if (qualified && !referentOf(program, callee)) return external(constructedType(qualified));
  return libraryMember(program, callee) ?? typeDenoted(program, callee);
}

function libraryMember(program: Program, selector: Node): GoType {
  if (!selector.is('selector_expression')) return undefined;
  const name = selector.child('field').text;
  const owner = memberOf(program, typeOf(program, selector.child('operand')), name, selector)?.owner;
  return external(owner && memberType(owner.name, name));
}

/** The type of an expression, or of its first result. */
export const typeOf: (program: Program, node: Node) => GoType = remembered<GoType>(undefined, (program, written) => {
  const node = unparen(written);
  switch (node.type) {
    case 'identifier':
    case 'selector_expression': {
      const declared = referentOf(program, node);
      if (!declared) return libraryMember(program, node);
      const narrowing =
        declared.parent?.field === 'alias'
          ? node.closest(({ parent }) => parent === declared.parent?.parent)
          : undefined;
      const [only, ...others] = narrowing?.all('type') ?? [];
      return only && others.length === 0 ? typeDenoted(program, only) : typeOfDeclared(program, declared);
    }
    case 'call_expression':
      return resultOf(program, node, 0);
    case 'composite_literal':
    case 'type_assertion_expression':
    case 'type_conversion_expression':
      return typeDenoted(program, node.child('type'));
    case 'true':
    case 'false':
      return external('bool', false);
    case 'func_literal':
      return { kind: 'literal', node };
    case 'index_expression':
      return elementOf(program, typeOf(program, node.child('operand')));
    case 'slice_expression':
      return typeOf(program, node.child('operand'));
    case 'unary_expression': {
      const operand = typeOf(program, node.child('operand'));
      return node.operator === '<-' ? elementOf(program, operand) : pointerTo(operand, node.operator === '&');
    }
    default:
      return undefined;
  }
});
