import { isUtf8 } from 'node:buffer';
import * as v from 'valibot';
import { isMap, isNode, isScalar, LineCounter, parseDocument } from 'yaml';
import { messageOf, UserError } from '../text/errors.ts';

const texts = (item: v.GenericSchema<string> = v.string('expected text')) => v.array(item, 'expected a list');

/** The words that the Go linter's YAML library takes for true and false where it expects one of them. */
const YES = ['y', 'Y', 'yes', 'Yes', 'YES', 'on', 'On', 'ON'];
const NO = ['n', 'N', 'no', 'No', 'NO', 'off', 'Off', 'OFF'];
const flag = v.union([v.boolean(), v.picklist([...YES, ...NO])], 'expected true or false');

export function isOn(value: boolean | string): boolean {
  return value === true || YES.includes(value as string);
}

const FIX_SETTINGS = {
  exclude: v.nullish(
    v.pipe(
      texts(),
      v.description('Paths that are neither reported nor edited, in gitignore syntax, relative to this file.'),
    ),
  ),
  package: v.nullish(
    v.pipe(
      v.string('expected text'),
      v.regex(
        /^(?:[A-Za-z0-9][\w.-]*\/)*[A-Za-z0-9][\w-]*$/,
        'expected a folder inside the module, such as internal/argus',
      ),
      v.description("The folder of the generated package, relative to each module's root. Default: internal/argus."),
    ),
  ),
  helpers: v.nullish(
    v.pipe(
      texts(v.pipe(v.string('expected text'), v.regex(/^[^\s.()]+$/, 'expected a function name without its package'))),
      v.description('More functions whose string argument names a lock.'),
    ),
  ),
  header: v.nullish(
    v.pipe(v.string('expected text'), v.description('A licence header for the files of the generated package.')),
  ),
  connection: v.nullish(v.pipe(flag, v.description('The same as passing --connection to every fix.'))),
  pooler: v.nullish(
    v.pipe(
      v.picklist(['session', 'transaction'], 'expected session or transaction'),
      v.description('The mode of a pooler, such as PgBouncer, that stands before the database.'),
    ),
  ),
};

/** A YAML mapping with these keys among others. */
const section = <T extends v.ObjectEntries>(entries: T) => v.looseObject(entries, 'expected keys and values');

/** The file is shared with the Go linter, so unknown keys are errors only under `fix`. */
export const CONFIG_SCHEMA = section({
  rules: v.nullish(section({ 'ARGUS-A09': v.nullish(section({ enabled: v.nullish(flag) })) })),
  options: v.nullish(
    section({ scan_dirs: v.nullish(v.array(v.union([v.string(), v.number()], 'expected text'), 'expected a list')) }),
  ),
  fix: v.nullish(
    v.strictObject(FIX_SETTINGS, (issue) =>
      issue.expected === 'never'
        ? `unknown key; expected ${Object.keys(FIX_SETTINGS).join(', ')}`
        : 'expected keys and values',
    ),
  ),
});

/** Keys that differ from ours only in letter case would otherwise be passed over in silence. */
const WATCHED_KEYS: Record<string, string[]> = {
  '': ['rules', 'options', 'fix'],
  rules: ['ARGUS-A09'],
  'rules.ARGUS-A09': ['enabled'],
  options: ['scan_dirs'],
};

export function parseConfig(bytes: Buffer, shownPath: string): v.InferOutput<typeof CONFIG_SCHEMA> {
  if (!isUtf8(bytes) || bytes.includes(0)) throw new UserError(`${shownPath}: the file is not UTF-8 text`);
  // YAML takes a lone carriage return for a line break, and the library does not.
  const text = bytes.toString().replace(/\r(?!\n)/g, '\n');
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true, logLevel: 'error' });
  const failure = (offset: number, message: string): UserError =>
    new UserError(`${shownPath}:${lineCounter.linePos(offset).line}: ${message}`);
  const failureAt = (path: readonly unknown[], message: string): UserError => {
    const owner = document.getIn(path.slice(0, -1), true);
    const key = isMap(owner) && owner.items.find((pair) => isScalar(pair.key) && pair.key.value === path.at(-1))?.key;
    const node = key || document.getIn(path, true);
    return failure(isNode(node) ? (node.range?.[0] ?? 0) : 0, `${path.join('.') || 'the file'}: ${message}`);
  };

  // It would become part of a key, which would then be passed over as one of the Go linter's.
  const noBreak = text.search(/^[ \w-]*:?\u00a0.*:|^[ \w-]+:\u00a0/m);
  if (noBreak >= 0) throw failure(noBreak, 'there is a no-break space where YAML needs a plain one');
  const [invalid] = document.errors;
  if (invalid) throw failure(invalid.pos[0], `invalid YAML: ${invalid.message}`);
  for (const [name, keys] of Object.entries(WATCHED_KEYS)) {
    const path = name.split('.').filter(Boolean);
    const owner = document.getIn(path, true);
    for (const found of isMap(owner) ? owner.items.map(({ key }) => String(key)) : []) {
      const meant = keys.find((key) => key !== found && key.toLowerCase() === found.toLowerCase());
      if (meant) throw failureAt([...path, found], `write this key as ${meant}`);
    }
  }

  let value: unknown;
  try {
    value = document.toJS() ?? {};
  } catch (error) {
    throw failure(0, `invalid YAML: ${messageOf(error)}`);
  }
  if (Array.isArray(value)) throw failureAt([], 'expected keys and values');
  const { success, output, issues } = v.safeParse(CONFIG_SCHEMA, value);
  if (success) return output;
  throw failureAt(issues[0].path?.map(({ key }) => key) ?? [], issues[0].message);
}
