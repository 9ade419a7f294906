import { rmSync, symlinkSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Editor } from './support/editor.ts';
import { CLI, Project } from './support/project.ts';

const HEAD = 'package jobs\n\nimport (\n\t"context"\n\t"database/sql"\n)\n';
const LOCK = '"SELECT pg_advisory_lock($1)"';
const UNLOCK = '"SELECT pg_advisory_unlock($1)"';

const job = (name, { handle = '*sql.DB', key = 'id', lock = LOCK } = {}) => `
func ${name}(ctx context.Context, db ${handle}, id int64) error {
	if _, err := db.ExecContext(ctx, ${lock}, ${key}); err != nil {
		return err
	}
	defer db.ExecContext(context.Background(), ${UNLOCK}, ${key})
	return nil
}
`;

async function start(project, args = [], options = {}) {
  const editor = await Editor.start(options.root ?? project.dir, [CLI, 'lsp', '--stdio', ...args], options);
  onTestFinished(async () => expect(await editor.stop()).toBe(0));
  return editor;
}

async function fixedByCommand(files, ...args) {
  const project = new Project(files);
  const before = project.snapshot();
  await project.argus('fix', '--yes', ...args);
  const changed = Object.entries(project.snapshot()).filter(([name, text]) => before[name] !== text);
  expect(changed.length).toBeGreaterThan(0);
  return Object.fromEntries(changed);
}

test('a file that was never saved is checked and fixed, and nothing is written', async () => {
  const project = new Project({ 'jobs/doc.go': 'package jobs\n' });
  const before = project.snapshot();
  const editor = await start(project);
  const text = HEAD + job('Run');
  await editor.open('jobs/new.go', text);
  const [{ message }] = await editor.sees('jobs/new.go', 'session-lock');
  expect(message).toContain('Safe fix');
  const [fix] = await editor.actions('jobs/new.go', LOCK);
  expect(fix).toMatchObject({ kind: 'quickfix', isPreferred: true, title: expect.stringMatching(/\(safe\)$/) });
  expect(await editor.resultOf(fix)).toEqual(await fixedByCommand({ 'jobs/new.go': text }));
  expect(project.snapshot()).toEqual(before);
  await editor.close('jobs/new.go');
  await editor.sees('jobs/new.go');
});

test('findings follow edits in another buffer, and changes on disk', async () => {
  const types = (handle) => `package jobs\n\nimport "database/sql"\n\ntype Handle = ${handle}\n`;
  const project = new Project({
    'jobs/run.go': `package jobs\n\nimport "context"\n${job('Run', { handle: 'Handle' })}`,
    'jobs/types.go': types('*sql.DB'),
  });
  const editor = await start(project);
  await editor.open('jobs/types.go');
  await editor.sees('jobs/run.go', 'session-lock');
  await editor.replace('jobs/types.go', 'sql.DB', 'sql.Conn');
  await editor.sees('jobs/run.go');
  await editor.close('jobs/types.go');
  await editor.sees('jobs/run.go', 'session-lock');

  await editor.open('jobs/types.go');
  project.write({ 'jobs/types.go': types('*sql.Conn') });
  await editor.noticed('jobs/types.go');
  await editor.close('jobs/types.go');
  await editor.sees('jobs/run.go');

  expect(editor.watched).toContainEqual({ globPattern: '**/*.go' });
  project.write({ 'more/run.go': HEAD + job('More') });
  await editor.noticed('more/run.go');
  await editor.sees('more/run.go', 'session-lock');
  rmSync(project.path('more'), { recursive: true });
  await editor.noticed('more/run.go');
  await editor.sees('more/run.go');
});

test('an editor with no workspace and no watcher learns of changes on disk when it saves', async () => {
  const project = new Project({ 'jobs/a.go': HEAD + job('A') });
  const editor = await start(project, [], { capabilities: {}, hasWorkspace: false });
  await editor.open('jobs/a.go');
  await editor.sees('jobs/a.go', 'session-lock');
  project.write({ 'jobs/b.go': HEAD + job('B') });
  await editor.rpc.sendNotification('textDocument/didSave', { textDocument: { uri: editor.uri('jobs/a.go') } });
  await editor.sees('jobs/b.go', 'session-lock');
});

test('fix-all equals fix --yes, for one file or for all, whatever their line endings and byte order marks', async () => {
  const windows = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`;
  const files = {
    'jobs/a.go': windows(HEAD + job('A') + job('A2')),
    'jobs/b.go': windows(`package jobs; import ("context"; "database/sql")\n${job('B')}`),
    'jobs/c.go': HEAD + job('C').trimEnd(),
  };
  const editor = await start(new Project(files));
  await editor.open('jobs/a.go');
  const [inFile, ...others] = await editor.actions('jobs/a.go', 'package', ['source.fixAll']);
  expect(others).toEqual([]);
  expect(await editor.resultOf(inFile)).toEqual(await fixedByCommand(files, 'jobs/a.go'));
  const [everywhere] = await editor.actions('jobs/a.go', 'package', ['source.argus']);
  expect(await editor.resultOf(everywhere)).toEqual(await fixedByCommand(files));
});

test('positions count UTF-16 units, in a workspace reached through a link with a space in its name', async () => {
  const project = new Project({ 'jobs/a.go': HEAD + job('A').replace('if _', '/* 💸é */ if _') });
  const root = new Project({}, { bare: true }).path('my wörk');
  symlinkSync(project.dir, root);
  const editor = await start(project, [], { root });
  await editor.open('jobs/a.go');
  const [{ range }] = await editor.sees('jobs/a.go', 'session-lock');
  expect(range).toEqual(editor.rangeOf('jobs/a.go', `db.ExecContext(ctx, ${LOCK}, id)`));
  expect(await editor.resultOf((await editor.actions('jobs/a.go', LOCK))[0])).toHaveProperty(['jobs/a.go']);
});

test('an unsafe fix shows its caveat, and a safe one that has become unsafe since it was offered is refused', async () => {
  const locked = (begin) => `${HEAD}
func A(ctx context.Context, ${begin}
	if _, err := tx.ExecContext(ctx, ${LOCK}, id); err != nil {
		return err
	}
	defer tx.ExecContext(ctx, ${UNLOCK}, id)
	return nil
}
`;
  const own = locked(
    'db *sql.DB, id int64) error {\n\ttx, err := db.Begin()\n\tif err != nil {\n\t\treturn err\n\t}\n\tdefer tx.Rollback()',
  );
  const text = locked('tx *sql.Tx, id int64) error {');
  const editor = await start(new Project({ 'jobs/a.go': own }));
  await editor.open('jobs/a.go');
  const [stale] = await editor.actions('jobs/a.go', LOCK);
  expect(stale.isPreferred).toBe(true);
  await editor.replace('jobs/a.go', own, text);
  await expect(editor.resultOf(stale)).rejects.toThrow('the code has changed');

  const { findings } = await new Project({ 'jobs/a.go': text }).json('check');
  const actions = await editor.actions('jobs/a.go', LOCK);
  expect(actions[0]).toMatchObject({
    isPreferred: false,
    title: expect.stringContaining(`unsafe: ${findings[0].reason}`),
  });
  expect(actions.filter(({ kind }) => kind !== 'quickfix')).toEqual([]);
  expect(await editor.resultOf(actions[0])).toEqual(await fixedByCommand({ 'jobs/a.go': text }, '--unsafe-fixes'));
});

test('a fix starts from the disk as it is, even if the editor told of no change', async () => {
  const files = { 'jobs/a.go': HEAD + job('A'), 'jobs/b.go': HEAD + job('B') };
  const project = new Project(files);
  const editor = await start(project);
  await editor.open('jobs/a.go');
  const [everywhere] = await editor.actions('jobs/a.go', 'package', ['source.argus']);
  const moved = { 'jobs/b.go': `// Moved down.\n\n${files['jobs/b.go']}` };
  project.write(moved);
  expect(await editor.resultOf(everywhere)).toEqual(await fixedByCommand({ ...files, ...moved }));
});

test('the ignore action adds a comment that hides the finding', async () => {
  const text = HEAD + job('A');
  const editor = await start(new Project({ 'jobs/a.go': text }));
  await editor.open('jobs/a.go');
  await editor.sees('jobs/a.go', 'session-lock');
  const ignore = (await editor.actions('jobs/a.go', LOCK)).find(({ title }) => title.startsWith('Ignore'));
  const ignored = text.replace('\tif _', '\t// argus:ignore ARGUS-A09 TODO: say why this is safe\n\tif _');
  expect(await editor.resultOf(ignore)).toEqual({ 'jobs/a.go': ignored });
  await editor.replace('jobs/a.go', text, ignored);
  await editor.sees('jobs/a.go');
});

test('hover gives the value of a key, its numbers in pg_locks and its other sites', async () => {
  const options = { handle: '*sql.Conn', key: 'payouts' };
  const editor = await start(
    new Project({
      'jobs/a.go': `${HEAD}\nconst payouts = 1<<32 + 7\n${job('A', options)}`,
      'jobs/b.go': HEAD + job('B', options),
    }),
  );
  await editor.open('jobs/a.go');
  const shown = async (text) => (await editor.hover('jobs/a.go', text))?.contents.value;
  const atLock = await shown('payouts); err');
  expect(atLock).toContain('`4294967303`');
  expect(atLock).toContain('classid 1, objid 7, objsubid 1');
  expect(atLock.match(/jobs\/\w\.go:\d+/g)).toEqual(['jobs/b.go:9']);
  expect(await shown('payouts)\n')).toContain('`4294967303`');
  expect((await shown('payouts =')).match(/jobs\/\w\.go:\d+/g)).toEqual(['jobs/a.go:11', 'jobs/b.go:9']);
  expect(await shown('return nil')).toBeUndefined();
});

test('the baseline and the config are obeyed, and a bad config is named once', async () => {
  const project = new Project({ 'jobs/old.go': HEAD + job('Old') });
  await project.argus('check', '--baseline', 'known.json', '--write-baseline');
  project.write({
    'jobs/new.go': HEAD + job('New'),
    'gen/a.go': HEAD + job('A'),
    '.argus.yaml': 'fix: {exclude: [gen/]}',
  });
  const editor = await start(project, ['--baseline', 'known.json']);
  for (const name of ['gen/a.go', 'jobs/old.go', 'jobs/new.go']) await editor.open(name);
  await editor.sees('jobs/new.go', 'session-lock');
  expect(await editor.actions('jobs/old.go', LOCK)).toEqual([]);
  expect([...editor.diagnostics.keys()]).toEqual(['jobs/new.go']);

  project.write({ '.argus.yaml': 'fix: {exclud: []}' });
  await editor.noticed('.argus.yaml');
  await editor.sees('jobs/new.go');
  await editor.replace('jobs/new.go', 'New', 'Newer');
  expect(await editor.actions('jobs/new.go', LOCK)).toBeNull();
  rmSync(project.path('.argus.yaml'));
  await editor.noticed('.argus.yaml');
  await editor.sees('gen/a.go', 'session-lock');
  await vi.waitFor(() => expect(editor.messages).toEqual([expect.stringContaining('.argus.yaml')]));
});

test('a function can be typed a character at a time, beside one whose finding stays', async () => {
  const editor = await start(new Project({ 'jobs/a.go': `${HEAD}${job('A')}\nfunc \n//end` }));
  await editor.open('jobs/a.go');
  for (const character of job('B', { key: '42' }).replace('\nfunc ', '')) {
    await editor.replace('jobs/a.go', '\n//end', `${character}\n//end`);
    expect(await editor.actions('jobs/a.go', LOCK), editor.buffers.get('jobs/a.go').getText()).not.toEqual([]);
  }
  await editor.until(() => editor.diagnostics.get('jobs/a.go').version === editor.buffers.get('jobs/a.go').version);
  expect(editor.found('jobs/a.go').filter(({ code }) => code === 'session-lock')).toHaveLength(2);
  await editor.replace('jobs/a.go', ', 42);', ', 42;');
  await editor.sees('jobs/a.go', 'session-lock', 'not-analysed');
  expect(editor.messages).toEqual([]);
});
