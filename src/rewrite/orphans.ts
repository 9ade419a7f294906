import { type Declaration, type Import, NAME_TYPES } from '../go/file.ts';
import { commentsOn } from '../go/layout.ts';
import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import { calleeOf, enclosingStatement, invocationOf, isExported, sidesOf } from '../go/syntax.ts';
import { childPath } from '../project/workspace.ts';
import { readsOf } from '../resolve/forward.ts';
import { withoutConversions } from '../resolve/integers.ts';
import { importOf, packageOf, qualifiedName } from '../resolve/packages.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { declarationsMentioning, referencesTo } from '../resolve/references.ts';
import { declarationOf } from '../resolve/types.ts';
import { cached } from '../text/collections.ts';
import { contains } from '../text/edits.ts';
import { whyUneditable } from './editable.ts';
import type { SourceEdit } from './fix.ts';
import { insertAt, insertBefore, remove } from './statements.ts';

const PURE_CALLS = /^(?:fmt\.Sprintf?|strconv\.\w+|context\.(?:Background|TODO|WithoutCancel))$/;

function isPure(program: Program, node: Node): boolean {
  const harmless = (call: Node): boolean =>
    withoutConversions(program, call) !== call || PURE_CALLS.test(qualifiedName(program, calleeOf(call)) ?? '');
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
  return isPlain && isPure(program, value.get('arguments') as Node) ? [statement, ...(calls as Node[])] : undefined;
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
function isUsedUnseen(program: Program, declared: Node): boolean {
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
  const gone = new Set<Node>();
  const erase = (node: Node): void => {
    gone.add(node);
    const group = node.is('const_spec', 'var_spec', 'import_spec') ? node.parent : undefined;
    const whole =
      group?.children.every((spec) => gone.has(spec)) &&
      ((group.children.length === 1 && !group.text.endsWith(')')) || commentsOn(group).length === 0);
    const edit = remove(group && whole ? group : node);
    added.push(edit);
    drop(edit);
  };

  const clearLocal = (declared: Node, use: Node): void => {
    const owner = (declared.parent?.is('expression_list') ? declared.parent.parent : declared.parent) as Node;
    if (owner.is('parameter_declaration', 'variadic_parameter_declaration', 'type_spec', 'type_parameter_declaration'))
      return;
    const statement = owner.is('var_spec', 'const_spec') ? owner.parent : owner;
    const isSimple =
      sidesOf(owner)?.targets.length === 1 && isPure(program, owner) && !owner.parent?.text.includes('iota');
    const parts = isSimple ? [owner] : contextSetup(program, owner);
    const isErasable = statement?.field === 'statement' && referencesTo(program, declared).every(dropperOf);
    if (isErasable && parts?.every((part) => commentsOn(part).length === 0)) parts.forEach(erase);
    else if (!owner.is('const_spec')) {
      // Go refuses a variable that is never read.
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
    }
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
  for (const edit of queue) {
    for (const use of namesDropped(program, edit).filter(dropperOf)) {
      const spec =
        use.index === 0 && use.parent?.is('selector_expression', 'qualified_type') ? importOf(program, use) : undefined;
      if (spec) imports.set(spec, use.text);
      const declared = spec || use.is('field_identifier') ? undefined : declarationOf(program, use);
      if (!declared || settled.has(declared) || dropperOf(declared)) continue;
      if (!isLocal(declared) && isExported(declared.text)) continue;
      if (!readsOf(program, declared).every(dropperOf)) continue;
      settled.add(declared);
      if (isLocal(declared)) clearLocal(declared, use);
      else clearShared(declared);
    }
  }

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
