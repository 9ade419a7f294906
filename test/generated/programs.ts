import fc from 'fast-check';
import { DRIVERS, importBlock } from '../support/drivers.ts';
import { MODULE } from '../support/project.ts';

// Go functions put together from parts. Each reports what it does to a trace.Env, which also injects the faults.

const oneOf = (...values) => fc.constantFrom(...values);

const PARTS = fc.record({
  driver: oneOf(...Object.keys(DRIVERS), 'pgx5', 'pgx5', 'pgx4'),
  handle: oneOf('pool', 'lock', 'tx', 'argus', 'pgx', 'lockTx', 's.db', 's.db'),
  results: oneOf('error', 'error', 'error', '(err error)', '(int, error)', '(n int, err error)', '', 'bool'),
  before: fc.array(oneOf('defer', 'deferErr', 'varErr', 'clash', 'guard', 'comment', 'label', 'recover'), {
    maxLength: 3,
  }),
  around: oneOf('none', 'none', 'none', 'none', 'range', 'labeledLoop', 'if', 'switch', 'closure'),
  isTry: fc.boolean(),
  shared: oneOf(false, false, true),
  key: oneOf('parameter', 'constant', 'sqlLiteral', 'goLiteral', 'twoLiterals', 'halfLiteral', 'hashed', 'formatted'),
  sql: oneOf('literal', 'literal', 'raw', 'local', 'package', 'joined', 'upper'),
  handling: oneOf('ifInit', 'ifInit', 'separate', 'ignored'),
  unlock: oneOf(
    'defer',
    'defer',
    'defer',
    'blank',
    'logging',
    'timeout',
    'explicit',
    'checked',
    'forgetful',
    'named',
    'early',
  ),
  comments: fc.subarray(['aboveLock', 'afterLock', 'aboveUnlock', 'afterUnlock', 'end'], { maxLength: 2 }),
  section: fc.array(
    oneOf(
      'step',
      'step',
      'write',
      'tolerated',
      'defer',
      'deferErr',
      'recover',
      'raw',
      'redeclare',
      'loop',
      'goto',
      'clash',
      'blank',
      'aligned',
      'block',
    ),
    { minLength: 1, maxLength: 5 },
  ),
  ending: oneOf('lf', 'lf', 'lf', 'crlf', 'bom'),
});

function keyOf({ key }, id, mark) {
  const number = 1000 + id;
  return {
    parameter: { sql: mark, args: ['key'], held: '77' },
    constant: { sql: mark, args: [`key${id}`], held: `${number}`, declare: `const key${id} = ${number}` },
    sqlLiteral: { sql: `${number}`, args: [], held: `${number}` },
    goLiteral: { sql: mark, args: [`int64(${number})`], held: `${number}` },
    twoLiterals: { sql: `${number}, -${number}`, args: [], held: `${number}, -${number}` },
    halfLiteral: { sql: `${number}, ${mark}`, args: ['key'], held: `${number}, 77` },
    hashed: { sql: `hashtext('é${id}')`, args: [], held: `hashtext('é${id}')` },
    formatted: { sql: '%d', args: [], held: '77', format: (text) => `fmt.Sprintf(${text}, key)` },
  }[key];
}

function build(parts, id) {
  const driver = DRIVERS[parts.driver];
  const { handle, around } = parts;
  const results = around === 'closure' ? 'error' : parts.results;
  const hasNamedError = results.includes('err error');
  const key = keyOf(parts, id, driver.mark(1));
  const top = key.declare ? [key.declare] : [];
  const locals = [];
  let serial = 0;
  const fresh = (stem) => `${stem}${++serial}`;
  const returning = (error, of = results) =>
    ({ '': 'return', bool: `return ${error === 'nil'}` })[of] ??
    (of.includes('int') ? `return 1, ${error}` : `return ${error}`);
  const failing = (what) => `env.Failed("${what}", err)\n${returning(`fmt.Errorf("${what}: %w", err)`)}`;
  const comment = (place) => (parts.comments.includes(place) ? `// ${place} ${id}` : '');

  const sqlOf = (fn) => {
    const call = `pg_${fn}${parts.shared ? '_shared' : ''}`;
    const spelled =
      {
        raw: `\`\n\t\tSELECT\n  ${call}(${key.sql})\n\``,
        joined: `"SELECT " + "${call}(${key.sql})"`,
        upper: `"select ${call.toUpperCase()}(${key.sql});"`,
      }[parts.sql] ?? `"SELECT ${call}(${key.sql})"`;
    const name = `${fn.replaceAll('_', '')}SQL${id}`;
    if (parts.sql === 'package') top.push(`const ${name} = ${spelled}`);
    if (parts.sql === 'local') locals.push(`${name} := ${key.format?.(spelled) ?? spelled}`);
    const text = parts.sql === 'package' || parts.sql === 'local' ? name : spelled;
    return key.format && parts.sql !== 'local' ? key.format(text) : text;
  };
  const lockSql = sqlOf(parts.isTry ? 'try_advisory_lock' : 'advisory_lock');
  const unlockSql = sqlOf('advisory_unlock');
  const unlock = driver.exec(handle, unlockSql, key.args);
  const checkedUnlock = `if ${driver.execErr(handle, unlockSql, key.args)}; err != nil && ctx.Err() == nil {\nenv.Failed("unlock", err)\n}`;

  const isNested = around !== 'none' && around !== 'closure';
  const isLoop = around === 'range' || around === 'labeledLoop';
  const style = isLoop && !/explicit|checked|forgetful/.test(parts.unlock) ? 'explicit' : parts.unlock;
  const declared = new Set(hasNamedError ? ['err'] : []);
  const declareErr = () => (declared.has('err') ? '' : declared.add('err') && 'var err error\n_ = err');
  const leave = isLoop ? `continue${around === 'labeledLoop' ? ' rounds' : ''}` : undefined;
  const unlockOnExit = style === 'explicit' ? `${unlock}\n` : style === 'checked' ? `${checkedUnlock}\n` : '';

  const statement = (kind) => {
    const name = fresh(kind);
    switch (kind) {
      case 'step':
      case 'write':
        return `if err := env.${kind === 'step' ? 'Step' : 'Write'}("${name}"); err != nil {\n${unlockOnExit}${leave ?? failing(name)}\n}`;
      case 'guard':
        return `if err := env.Step("${name}"); err != nil {\n${failing(name)}\n}`;
      case 'tolerated':
        return 'env.BadQuery()';
      case 'defer':
        return `defer env.Note("${name}")`;
      case 'deferErr':
        return `${declareErr()}\ndefer func() {\nenv.Failed("${name}", err)\n${hasNamedError ? 'if err != nil {\nerr = fmt.Errorf("deferred: %w", err)\n}' : ''}\n}()`;
      case 'varErr':
        return declareErr();
      case 'recover':
        return 'defer func() { env.Note(fmt.Sprint(recover())) }()';
      case 'raw':
        return `env.Note(\`${name}\n\tindented\n\n}\`)`;
      case 'redeclare':
        declared.add('err');
        return `${name}, err := env.Pair()\nenv.Note(${name})\n_ = err`;
      case 'clash': {
        const taken = ['lock', 'tx', 'lockTx', 'argus'].find((word) => word !== handle && !declared.has(word));
        return taken ? declared.add(taken) && `${taken} := "${name}"\nenv.Note(${taken})` : '';
      }
      case 'loop':
        return `${name}:\nfor i := 0; i < 3; i++ {\nswitch {\ncase i == 1:\nbreak ${name}\ndefault:\nenv.Note("${name}")\n}\n}`;
      case 'label':
      case 'goto':
        return `${name}:\nif env.Once("${name}") {\ngoto ${name}\n}`;
      case 'aligned':
        return `env.Note("a") // first of ${name} ${id}\nenv.Note("longer") // second of ${name} ${id}`;
      case 'block':
        return `/* ${name} ${id} */\nenv.Note("${name}")`;
      case 'comment':
        return `// ${name} ${id}\n`;
      default:
        return '\n';
    }
  };

  const before = parts.before.map(statement);
  if (isNested) declared.clear();
  const take = (op) =>
    parts.isTry
      ? `err ${op} ${driver.scan(handle, lockSql, key.args, '&got')}`
      : driver.execErr(handle, lockSql, key.args, op);
  const lock = {
    ifInit: () => `if ${take(':=')}; err != nil { ${comment('afterLock')}\n${failing('lock')}\n}`,
    separate: () =>
      `${take(declared.has('err') ? '=' : declared.add('err') && ':=')} ${comment('afterLock')}\nif err != nil {\n${failing('lock')}\n}`,
    ignored: () =>
      `${parts.isTry ? driver.scan(handle, lockSql, key.args, '&got').replace(/\.Error$/, '') : driver.exec(handle, lockSql, key.args)} ${comment('afterLock')}`,
  }[parts.handling]();
  const deferral = {
    defer: `defer ${unlock}`,
    early: `defer ${unlock}`,
    blank: `defer func() { ${driver.discard} = ${unlock} }()`,
    logging: `defer func() {\nenv.Note("unlocking")\n${checkedUnlock}\n}()`,
    timeout: `defer func() {\nctx, cancel := context.WithTimeout(context.Background(), time.Minute)\ndefer cancel()\n${unlock}\n}()`,
    named: `release := func() {\n${unlock}\n}\ndefer release()`,
  }[style];
  const release = [
    comment('aboveUnlock'),
    `${deferral ?? (style === 'checked' ? checkedUnlock : unlock)} ${comment('afterUnlock')}`,
  ];
  const section = parts.section.map(statement);
  const steps = section.flatMap((code) => code.match(/(?<=env\.(Step|Write)\(")\w+/)?.[0] ?? []);
  const locked = [
    ...(style === 'early' ? release : []),
    parts.isTry ? 'var got bool' : '',
    comment('aboveLock'),
    lock,
    parts.isTry ? `if !got {\nenv.Note("busy")\n${leave ?? returning('nil')}\n}` : '',
    ...(deferral && style !== 'early' ? release : []),
    ...section,
    ...(deferral ? [] : release),
  ];
  const wrapped =
    {
      range: ['for range 2 {', ...locked, '}'],
      labeledLoop: [
        'rounds:',
        'for round := 0; round < 2; round++ {',
        'if round < 0 {\ncontinue rounds\n}',
        ...locked,
        '}',
      ],
      if: ['if key > 0 {', ...locked, '}'],
      switch: ['switch key {', 'case 77:', ...locked, 'default:', 'env.Note("other")', '}'],
    }[around] ?? locked;
  const lines = [...before, ...locals, ...wrapped, 'env.Note("end")', results ? returning('nil') : '', comment('end')]
    .filter(Boolean)
    .join('\n');
  const body = around === 'closure' ? `return env.Call(func() error {\n${lines}\n})` : lines;

  const isMethod = handle === 's.db';
  const signature = `${isMethod ? `(s *store${id}) ` : ''}run${id}(ctx context.Context, ${isMethod ? '' : `${handle} ${driver.pool}, `}key int64, env *trace.Env) ${results}`;
  const call = isMethod ? `(&store${id}{pool}).run${id}(ctx, key, env)` : `run${id}(ctx, pool, key, env)`;
  const code = [
    ...top,
    isMethod ? `type store${id} struct{ db ${driver.pool} }` : '',
    `func ${signature} {\n${body}\n}`,
    `func Call${id}(ctx context.Context, pool ${driver.pool}, key int64, env *trace.Env) {\n${results ? `env.Results(${call})` : call}\n}`,
  ]
    .filter(Boolean)
    .join('\n\n');
  const imports = [
    'context',
    ...['fmt', 'time'].filter((name) => code.includes(`${name}.`)),
    ...driver.imports,
    `${MODULE}/trace`,
  ];
  return { code: `${importBlock(imports)}\n${code}\n`, held: key.held, steps: isLoop ? [...steps, ...steps] : steps };
}

const PER_PACKAGE = 25;

export function programs(seed, count) {
  return fc.sample(fc.noBias(PARTS), { seed, numRuns: count }).map((parts, id) => {
    const pkg = `p${Math.floor(id / PER_PACKAGE)}`;
    const { code, held, steps } = build(parts, id);
    return {
      id,
      pkg,
      path: `${pkg}/f${id}.go`,
      source: `package ${pkg}\n\n${code}`,
      held,
      steps,
      driver: parts.driver,
      ending: parts.ending,
    };
  });
}

/** A gofmt-ed file as an editor may have saved it. */
export function asSaved(text, ending) {
  return ending === 'crlf' ? text.replaceAll('\n', '\r\n') : ending === 'bom' ? `\ufeff${text}` : text;
}
