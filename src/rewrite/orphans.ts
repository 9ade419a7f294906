import { type Declaration, type Import, NAME_TYPES } from '../go/file.ts';
import { commentsOn } from '../go/layout.ts';
import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import {
  asParameter,
  calleeOf,
  enclosingStatement,
  invocationOf,
  isExported,
  isWritten,
  sidesOf,
} from '../go/syntax.ts';
import { childPath } from '../project/workspace.ts';
import { readsOf } from '../resolve/forward.ts';
import { withoutConversions } from '../resolve/integers.ts';
import { importOf, packageOf, qualifiedName } from '../resolve/packages.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { declarationsMentioning, referencesTo } from '../resolve/references.ts';
import { declarationOf, functionCalled } from '../resolve/types.ts';
import { cached, groupBy, isDefined, unique, uniqueBy } from '../text/collections.ts';
import { contains } from '../text/edits.ts';
import { whyUneditable } from './editable.ts';
import type { SourceEdit } from './fix.ts';
import { drop as dropStatement, insertAt, insertBefore, type Part, remove, replace, splice } from './statements.ts';

const PURE_CALLS = /^(?:fmt\.Sprintf?|strconv\.\w+|context\.(?:Background|TODO|WithoutCancel))$/;

/** Whether a function is one `return` of a value that has no effect. */
const returnsPure: (program: Program, fn: Node) => boolean = remembered(false, (program, fn) => {
  const [only, ...others] = fn.list('body');
  return only?.is('return_statement') === true && others.length === 0 && isPure(program, only);
});

function isPure(program: Program, node: Node): boolean {
  const harmless = (call: Node): boolean => {
    const fn = functionCalled(program, call);
    if (fn) return returnsPure(program, fn);
    return withoutConversions(program, call) !== call || PURE_CALLS.test(qualifiedName(program, calleeOf(call)) ?? '');
  };
  return (
    node.find('call_expression').every(harmless) &&
    !node.find('unary_expression').some(({ operator }) => operator === '<-')
  );
}

/** For `ctx, cancel := context.WithTimeout(…)`: that statement and the ones that only call `cancel`. */
export function contextSetup(program: Program, statement: Node): Node[] | undefined {
  const { targets: [context, cancel] = [], values: [value] = [] } =
    (statement.is('short_var_declaration') && sidesOf(statement)) || {};
  if (!context || !cancel || !value?.is('call_expression') || declarationOf(program, cancel) !== cancel)
    return undefined;
  if (!/^context\.With(?:Timeout|Deadline|Cancel)$/.test(qualifiedName(program, calleeOf(value)) ?? ''))
    return undefined;
  const calls = referencesTo(program, cancel).map((use) => invocationOf(use)?.parent);
  const isPlain = calls.every(
    (call) => call?.is('defer_statement', 'expression_statement') && call.field === 'statement',
  );
  return isPlain && isPure(program, value.child('arguments')) ? [statement, ...(calls as Node[])] : undefined;
}

/** Takes names out of a declaration or assignment, with their values if those have no effect. */
function withoutNames(program: Program, owner: Node, names: readonly Node[]): SourceEdit[] {
  const { targets, values } = sidesOf(owner) as NonNullable<ReturnType<typeof sidesOf>>;
  const goes = (i: number): boolean =>
    names.includes(targets[i] as Node) &&
    (values.length === 0 || (values.length === targets.length && isPure(program, values[i] as Node)));
  const staying = targets.filter((_, i) => !goes(i));
  const listed = (parts: readonly Part[]): Part[] => parts.flatMap((part, i) => (i > 0 ? [', ', part] : [part]));
  const declares = staying.some((target) => !names.includes(target) && declarationOf(program, target) === target);
  const type = owner.get('type');
  const operator = owner.is('short_var_declaration') && declares ? ' := ' : ' = ';
  return splice(owner, [
    ...listed(staying.map((target) => (names.includes(target) ? '_' : target))),
    ...(type ? [' ', type] : []),
    ...(values.length > 0 ? [operator, ...listed(values.filter((_, i) => !goes(i)))] : []),
  ]);
}

/** The declaration or plain assignment in which a name is given its value. */
function assignmentOf(name: Node): Node | undefined {
  const owner = name.parent?.is('expression_list') ? name.parent.parent : name.parent;
  return owner && isWritten(name) && sidesOf(owner) ? owner : undefined;
}

/** Whether a statement does nothing once `gone` are gone: it is one of them, or only chooses between them. */
function isHollow(program: Program, node: Node, gone: ReadonlySet<Node>): boolean {
  if (!node.is('if_statement', 'block', 'expression_switch_statement', 'expression_case', 'default_case'))
    return gone.has(node);
  return node.children.every((child) =>
    child.field === 'condition' || child.field === 'value' ? isPure(program, child) : isHollow(program, child, gone),
  );
}

/** Declares an error again whose `:=` is deleted, if later code assigns to it before another `:=` can declare it. */
function redeclared(program: Program, declared: Node, isDropped: (node: Node) => unknown): SourceEdit[] {
  const statement = assignmentOf(declared);
  const [next] = statement?.is('short_var_declaration')
    ? referencesTo(program, declared).filter((name) => !isDropped(name))
    : [];
  if (!next || assignmentOf(next)?.is('short_var_declaration')) return [];
  const user = next.closest(({ parent }) => parent === statement?.parent) as Node;
  const { targets = [], values = [] } = sidesOf(user) ?? {};
  if (values[0] && targets.includes(next) && targets.every((target) => target === next || target.text === '_'))
    return replace(user, ' := ', {}, { start: (targets.at(-1) as Node).end, end: values[0].start });
  return [insertBefore(user, [`var ${declared.text} error`])];
}

/** The names that an edit deletes. */
const namesDropped = remembered<readonly Node[], SourceEdit>([], (_, edit) => {
  const root = (edit.file.declarationAt(edit.start) ?? edit.file.declarationAt(edit.end - 3))?.root;
  const found: Node[] = [];
  const visit = (node: Node): void => {
    if (node.end <= edit.start || node.start >= edit.end) return;
    if (node.is(...NAME_TYPES) && contains(edit, node)) found.push(node);
    node.children.forEach(visit);
  };
  if (root) visit(root);
  return found;
});

const testsIn = remembered<Map<string, string>, Program>(new Map(), () => new Map());

/** Whether code that the analysis does not see may use a package-level name. */
export function isUsedUnseen(program: Program, declared: Node): boolean {
  const { file, text: name } = declared;
  const { workspace } = program.scan;
  const tests = cached(testsIn(program, program), file.dir, () =>
    workspace
      .list(file.dir)
      .files.filter((test) => test.endsWith('_test.go'))
      .map((test) => workspace.read(childPath(file.dir, test)))
      .join('\n'),
  );
  const mentioning = declarationsMentioning(packageOf(program, file), name);
  const unresolved = (declaration: Declaration): boolean =>
    !declaration.root ||
    declaration.identifiers(name).some((use) => use.is('identifier') && !declarationOf(program, use));
  return tests.includes(name) || mentioning.some(unresolved);
}

/** Edits that clear away the variables, constants and imports that only deleted code used. */
export function orphanEdits(program: Program, edits: readonly SourceEdit[]): SourceEdit[] {
  const dropping = new Map<Declaration | undefined, SourceEdit[]>();
  const kept = new Map<Declaration, Node[]>();
  const queue: SourceEdit[] = [];
  const drop = (edit: SourceEdit): void => {
    for (const node of edit.keeps ?? []) cached(kept, node.declaration, () => []).push(node);
    const [first] = edit.start < edit.end ? namesDropped(program, edit) : [];
    if (!first) return;
    cached(dropping, first.declaration, () => []).push(edit);
    queue.push(edit);
  };
  const dropperOf = (node: Node): SourceEdit | undefined =>
    kept.get(node.declaration)?.some((keep) => node.within(keep))
      ? undefined
      : dropping.get(node.declaration)?.find((edit) => contains(edit, node));
  for (const edit of edits) drop(edit);

  const added: SourceEdit[] = [];
  const add = (more: readonly SourceEdit[]): void => {
    added.push(...more);
    more.forEach(drop);
  };
  const gone = new Set<Node>();
  const erase = (node: Node): void => {
    gone.add(node);
    const group = node.is('const_spec', 'var_spec', 'import_spec') ? node.parent : undefined;
    const whole =
      group?.children.every((spec) => gone.has(spec)) &&
      ((group.children.length === 1 && !group.text.endsWith(')')) || commentsOn(group).length === 0);
    const erased = group && whole ? group : node;
    add([erased.field === 'statement' ? dropStatement(erased) : remove(erased)]);
  };

  /** Go refuses a variable that is never read. Where its assignments cannot go, it is read into `_`. */
  const keepUsed = (declared: Node, use: Node): void => {
    const dropper = dropperOf(use) as SourceEdit;
    const user =
      use.closest((node) => node.field === 'statement' && !contains(dropper, node.parent as Node)) ??
      (enclosingStatement(use) as Node);
    const body = user.get('consequence');
    added.push(
      declared.within(user) && body
        ? insertAt(body, body.start + 1, ` _ = ${declared.text};`)
        : insertBefore(user, [`_ = ${declared.text}`]),
    );
  };

  const byDeclaration = groupBy(edits, ({ file, start }) => file.declarationAt(start));
  const isWrittenAnew = ({ declaration, text: name }: Node): boolean =>
    byDeclaration.get(declaration)?.some(({ text }) => text.split(/[^\p{L}\p{N}_]+/u).includes(name)) === true;

  const unnamed = new Set<Node>();
  const clearLocal = (declared: Node, use: Node): void => {
    const owner = (declared.parent?.is('expression_list') ? declared.parent.parent : declared.parent) as Node;
    // Linters want a parameter that nothing uses to be named `_`.
    if (asParameter(declared) && !isWrittenAnew(declared) && referencesTo(program, declared).every(dropperOf))
      added.push(...replace(declared, '_'));
    if (owner.is('parameter_declaration', 'variadic_parameter_declaration', 'type_spec', 'type_parameter_declaration'))
      return;
    const names = [
      declared,
      ...referencesTo(program, declared).filter((name) => name !== declared && !dropperOf(name)),
    ];
    const isWhole = (assignment: Node): boolean =>
      (assignment.is('var_spec', 'const_spec') ? assignment.parent : assignment)?.field === 'statement' &&
      isPure(program, assignment) &&
      sidesOf(assignment)?.targets.every((target) => names.includes(target) || unnamed.has(target)) === true;
    if (owner.is('const_spec')) {
      if (isWhole(owner) && owner.parent?.find('iota').length === 0) erase(owner);
      return;
    }
    const setup = names.length === 1 && owner.field === 'statement' ? contextSetup(program, owner) : undefined;
    if (setup) return void setup.forEach(erase);

    const assignments = names.map(assignmentOf).filter(isDefined);
    const whole = new Set([...gone, ...assignments.filter(isWhole)]);
    const widened = (node: Node): Node => {
      const outer = node.parent?.closest(({ field }) => field === 'statement');
      return outer && isHollow(program, outer, whole) ? widened(outer) : node;
    };
    const erased = assignments.filter(isWhole).map(widened);
    const emptiesBranch = erased.some(
      ({ parent }) => parent?.parent?.is('if_statement') && parent.children.every((other) => whole.has(other)),
    );
    if (assignments.length < names.length || emptiesBranch) return void keepUsed(declared, use);
    for (const name of names) unnamed.add(name);
    unique(erased).forEach(erase);
  };

  const clearShared = (declared: Node): void => {
    const spec = declared.parent as Node;
    if (!spec.is('const_spec', 'var_spec') || isExported(declared.text) || whyUneditable(program, declared.file))
      return;
    const standsApart =
      spec.all('name').length === 1 &&
      spec.parent?.children.every(
        (other) => other.is('var_spec') || (other.get('value') && other.find('iota').length === 0),
      );
    const isBare = commentsOn(spec).length === 0;
    if (
      standsApart &&
      isBare &&
      isPure(program, spec) &&
      referencesTo(program, declared).every(dropperOf) &&
      !isUsedUnseen(program, declared)
    )
      erase(spec);
  };

  const imports = new Map<Import, string>();
  const settled = new Set<Node>();
  const freeing = uniqueBy(
    edits.flatMap(({ frees }) => frees ?? []),
    ({ users }) => users[0],
  );
  for (const { users, edits: freed } of freeing) if (users.every(dropperOf)) add(freed);
  const follow = (edit: SourceEdit): void => {
    for (const use of namesDropped(program, edit).filter(dropperOf)) {
      const spec =
        use.index === 0 && use.parent?.is('selector_expression', 'qualified_type') ? importOf(program, use) : undefined;
      if (spec) imports.set(spec, use.text);
      const declared = spec || use.is('field_identifier') ? undefined : declarationOf(program, use);
      if (!declared || settled.has(declared)) continue;
      if (dropperOf(declared)) {
        settled.add(declared);
        if (!unnamed.has(declared)) added.push(...redeclared(program, declared, dropperOf));
        continue;
      }
      if (!isLocal(declared) && isExported(declared.text)) continue;
      if (!readsOf(program, declared).every(dropperOf)) continue;
      settled.add(declared);
      if (isLocal(declared)) clearLocal(declared, use);
      else clearShared(declared);
    }
  };
  for (const edit of queue) follow(edit);
  const followed = queue.length;
  const partial = [...unnamed].filter((name) => !dropperOf(name));
  for (const [owner, names] of groupBy(partial, (name) => assignmentOf(name) as Node))
    add(withoutNames(program, owner, names));
  for (let i = followed; i < queue.length; i++) follow(queue[i] as SourceEdit);

  const needed = new Set(edits.flatMap(({ file, uses = [] }) => uses.map(({ name }) => `${file.path} ${name}`)));
  for (const [spec, name] of imports) {
    const { file } = spec.spec;
    const isUsedBy = (declaration: Declaration): boolean =>
      declaration.keyword !== 'import' &&
      (!declaration.root ||
        declaration
          .identifiers(name)
          .some(
            (use) =>
              use.parent?.is('selector_expression', 'qualified_type') &&
              importOf(program, use) === spec &&
              !dropperOf(use),
          ));
    if (!needed.has(`${file.path} ${name}`) && !file.mentioning(name).some(isUsedBy)) erase(spec.spec);
  }
  return added;
}
