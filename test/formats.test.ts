import * as fs from 'node:fs';
import { join } from 'node:path';
import Ajv from 'ajv-draft-04';
import addFormats from 'ajv-formats';
import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { beforeAll, describe, expect, test } from 'vitest';
import { FORMATS } from '../src/ui/formats/index.ts';
import { code, prose } from '../src/ui/formats/markdown-text.ts';
import { printable } from '../src/ui/terminal.ts';
import { fixable, goFile, manual, UNPARSABLE } from './support/ci.ts';
import { CLI, moduleFiles, Project, ROOT } from './support/project.ts';

const CALL = 'tx.ExecContext(ctx, "SELECT pg_advisory_lock($1) /* ü😀 */", id)';
const LINE = `\tif _, err := /* é𐐀 */ ${CALL}; err != nil {`;
const OWN = goFile(
  'pay',
  `func Own(ctx context.Context, db *sql.DB, id int64) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
${LINE}
		return err
	}
	return tx.Commit()
}`,
);
const OWN_PATH = 'svc/pay/a é#1,%.go';

const project = new Project({
  ...moduleFiles(undefined, 'svc/'),
  [OWN_PATH]: OWN,
  'svc/pay/try.go': manual(),
  'svc/broken/broken.go': UNPARSABLE,
});
beforeAll(() => project.commit());

/** The output of a run below the root of the repository. */
async function checked(format) {
  const result = await project.exec(process.execPath, [CLI, 'check', '--format', format], { cwd: project.path('svc') });
  expect(result.code, result.stderr).toBe(2);
  return result.stdout;
}

const ODD = 'a"b\r\n::error::x %0A,`c`` | <img src=x> @octocat #12 [l](http://example.com) {0} \x1b[31m :+1: \\';
const CONTEXT = { version: '1.2.3', prefix: '' };
const finding = (fields = {}) => ({
  kind: 'magic-key',
  severity: 'high',
  file: 'a.go',
  line: 1,
  column: 1,
  endLine: 1,
  endColumn: 4,
  source: ['f()'],
  message: 'a message',
  fix: 'safe',
  fixTitle: 'A title',
  fingerprint: 'f',
  ...fields,
});
const report = (fields = {}) => ({
  version: 1,
  findings: [],
  errors: [],
  notes: [],
  mentions: [],
  filesScanned: 3,
  known: 0,
  ...fields,
});
const fixReport = (fields) => report({ dryRun: false, fixed: [], changed: [], staleTests: [], ...fields });
const oddFinding = finding({
  ...Object.fromEntries(['file', 'message', 'fixTitle', 'reason', 'recipe', 'note'].map((name) => [name, ODD])),
  fix: 'unsafe',
  obstacle: { file: `other${ODD}`, line: 2, column: 1 },
});
const ODD_REPORT = report({ findings: [oddFinding], errors: [{ file: ODD, message: ODD }] });
const ODD_PATH = ODD.replace('//', '/');

describe.each(Object.keys(FORMATS))('%s', (name) => {
  test('an error does not look like a clean run', () => {
    const errors = [{ file: 'a.go', message: 'cannot be read' }];
    expect(FORMATS[name](report({ errors }), CONTEXT)).toContain('cannot be read');
    expect(FORMATS[name](fixReport({ errors }), CONTEXT)).toContain('cannot be read');
  });

  test('no control character gets through', () => {
    expect(FORMATS[name](ODD_REPORT, CONTEXT)).not.toMatch(/[^\n\P{Cc}]/u);
  });
});

describe('sarif', () => {
  const path = join(ROOT, 'node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json');
  const ajv = addFormats(new Ajv({ strict: false, unicodeRegExp: false }));
  const validate = ajv.compile(JSON.parse(fs.readFileSync(path, 'utf8')));
  function runOf(text) {
    const log = JSON.parse(text);
    expect(validate(log), ajv.errorsText(validate.errors)).toBe(true);
    expect(log.runs).toHaveLength(1);
    return log.runs[0];
  }

  test('results point at the call, under a rule with help', async () => {
    const { results, tool, columnKind, invocations } = runOf(await checked('sarif'));
    const { artifactLocation, region } = results[0].locations[0].physicalLocation;
    expect(artifactLocation.uri).toBe('svc/pay/a%20%C3%A9%231%2C%25.go');
    expect(columnKind).toBe('unicodeCodePoints');
    expect([...LINE].slice(region.startColumn - 1, region.endColumn - 1).join('')).toBe(CALL);
    expect(results.map(({ ruleId, level, ruleIndex }) => [ruleId, level, tool.driver.rules[ruleIndex].id])).toEqual([
      ['session-lock', 'error', 'session-lock'],
      ['ignored-try', 'warning', 'ignored-try'],
    ]);
    for (const { id, help } of tool.driver.rules) expect(help.text).toContain(`argus explain ${id}`);
    expect(invocations).toMatchObject([
      { executionSuccessful: false, toolExecutionNotifications: [{ level: 'error' }] },
    ]);
  });

  test('a clean run is successful and has an empty list of results', () => {
    const run = runOf(FORMATS.sarif(report(), CONTEXT));
    expect(run).toMatchObject({ results: [], invocations: [{ executionSuccessful: true }] });
  });

  test('fingerprints survive moved lines', async () => {
    const moving = new Project({ 'pay/a.go': fixable() });
    const prints = async () =>
      runOf((await moving.argus('check', '--format', 'sarif')).stdout).results.map(
        ({ partialFingerprints }) => partialFingerprints['argusFinding/v1'],
      );
    const before = await prints();
    expect(new Set(before).size).toBe(2);
    moving.write({ 'pay/a.go': `// A comment.\n\n${fixable()}` });
    expect(await prints()).toEqual(before);
  });

  test('text is neither a placeholder nor a link', () => {
    const [{ message, locations }] = runOf(FORMATS.sarif(ODD_REPORT, CONTEXT)).results;
    expect(message.text).toContain('\\[l\\](http://example.com) {{0}}');
    expect(decodeURIComponent(locations[0].physicalLocation.artifactLocation.uri)).toBe(ODD_PATH);
  });
});

describe('github', () => {
  /** Reads workflow commands by the runner's rules. */
  const commands = (text) =>
    text
      .trimEnd()
      .split(/\r\n?|\n/)
      .map((line) => {
        const [, level, properties, message] = /^::(\w+) (.*?)::(.*)$/.exec(line);
        const pairs = properties.split(',').map((pair) => /^(\w+)=(.*)$/.exec(pair).slice(1));
        return {
          level,
          message: message.replace(/%(0D|0A|25)/g, decodeURIComponent),
          ...Object.fromEntries(pairs.map(([k, v]) => [k, v.replace(/%(0D|0A|25|3A|2C)/g, decodeURIComponent)])),
        };
      });

  test('errors come first, and only a call on one line has columns', async () => {
    const [error, own, spread] = commands(await checked('github'));
    expect(error).toMatchObject({ level: 'error', file: 'svc/broken/broken.go', title: 'argus-fix (argus-error)' });
    expect(own).toMatchObject({ level: 'error', file: OWN_PATH, line: '14', endLine: '14' });
    expect([...LINE].slice(own.col - 1, own.endColumn - 1).join('')).toBe(CALL);
    expect(spread).toMatchObject({ level: 'warning', line: '9', endLine: '10' });
    expect([spread.col, spread.endColumn]).toEqual([undefined, undefined]);
  });

  test('text cannot end a command or start another', () => {
    const all = commands(FORMATS.github(ODD_REPORT, CONTEXT));
    const one = { file: ODD_PATH.replace('\x1b', '\\u001b'), message: expect.stringContaining(printable(ODD)) };
    expect(all).toMatchObject([one, one]);
  });
});

describe('gitlab', () => {
  test('every issue has the required fields', async () => {
    const issue = (check_name, severity, path, lines) => ({
      check_name,
      severity,
      location: { path, lines },
      description: expect.stringMatching(/\w/),
      fingerprint: expect.stringMatching(/^[0-9a-f]+$/),
    });
    expect(JSON.parse(await checked('gitlab'))).toEqual([
      issue('argus-error', 'blocker', 'svc/broken/broken.go', { begin: 3 }),
      issue('session-lock', 'critical', OWN_PATH, { begin: 14, end: 14 }),
      issue('ignored-try', 'major', 'svc/pay/try.go', { begin: 9, end: 10 }),
    ]);
  });

  test('errors have a line, a normal path and fingerprints of their own', () => {
    const errors = ['../a.go', 'b.go'].map((file) => ({ file, message: 'unreadable' }));
    const [a, b] = JSON.parse(FORMATS.gitlab(report({ errors }), { ...CONTEXT, prefix: 'svc/' }));
    expect(a.location).toEqual({ path: 'a.go', lines: { begin: 1 } });
    expect(a.fingerprint).not.toBe(b.fingerprint);
  });
});

describe('rdjson', () => {
  test('columns count UTF-8 bytes, on the first and on the last line', async () => {
    const [error, own, spread] = JSON.parse(await checked('rdjson')).diagnostics;
    expect(error).toMatchObject({ severity: 'ERROR', location: { path: 'svc/broken/broken.go' } });
    expect(own).toMatchObject({ severity: 'ERROR', code: { value: 'session-lock' }, location: { path: OWN_PATH } });
    const { start, end } = own.location.range;
    expect(`${Buffer.from(LINE).subarray(start.column - 1, end.column - 1)}`).toBe(CALL);
    expect(spread.location.range.end).toEqual({ line: 10, column: Buffer.byteLength(manual().split('\n')[9]) + 1 });
    expect(spread).not.toHaveProperty('suggestions');
  });

  test.each(['\n', '\r\n'])('a suggestion is what `fix` writes, with %j line endings', async (ending) => {
    const source = OWN.replace(/\tif _, err.*?\t}\n/s, `\t${CALL}\n\t${CALL.replace('_lock', '_unlock')}\n`);
    const one = new Project({ 'pay/a.go': source.replaceAll('\n', ending) });
    const { diagnostics } = JSON.parse((await one.argus('check', '--format', 'rdjson')).stdout);
    const [{ range, text }] = diagnostics[0].suggestions;
    const lines = source.split('\n').toSpliced(range.start.line - 1, range.end.line - range.start.line + 1, text);
    await one.argus('fix', '--yes');
    expect(one.read('pay/a.go')).toBe(lines.join(ending));
  });

  test('messages are inert as Markdown', () => {
    const { diagnostics } = JSON.parse(FORMATS.rdjson(ODD_REPORT, CONTEXT));
    expectInert(diagnostics.map(({ message }) => message).join('\n\n'));
  });
});

const renderer = new MarkdownIt({ html: true, linkify: true });
const spansOf = (text) => renderer.parse(text, {}).flatMap(({ children }) => children ?? []);

/** Outside code spans, there is only our own markup, and nothing that GitHub would link or expand. */
function expectInert(text) {
  for (const { type, content } of spansOf(text)) {
    expect(['text', 'code_inline', 'softbreak', 'strong_open', 'strong_close']).toContain(type);
    if (type === 'text') expect(content).not.toMatch(/[@#<>|$]|:\S+:/);
  }
}

describe('markdown', () => {
  test('check lists errors and findings', async () => {
    const body = await checked('markdown');
    expect(body).toContain('**This run is incomplete: 1 error.**');
    expect(body).toContain(`### Findings (2)\n\n- \`${OWN_PATH}:14\` **session-lock** (critical)`);
  });

  test('fix lists what was fixed, what is left and why, and stale tests', async () => {
    const files = {
      'pay/a.go': fixable(),
      'pay/try.go': manual(),
      'pay/a_test.go':
        'package pay\n\nfunc TestSettle(sql string) bool {\n\t_ = Settle\n\treturn sql == "SELECT pg_advisory_lock(42)"\n}\n',
    };
    const { stdout } = await new Project(files).argus('fix', '--yes', '--unsafe-fixes', '--format', 'markdown');
    const [, fixed, , left, stale] = stdout.split('### ');
    expect(fixed).toMatch(/^Fixed, needs review \(2\).*session-lock.*magic-key/s);
    expect(left).toMatch(/^Left \(1\).*ignored-try.*Manual fix: only you know/s);
    expect(stale).toContain('- `pay/a_test.go`');
  });

  test('a dry run does not list a finding as both fixed and left, and unsafe fixes stand apart', () => {
    const unsafe = finding({ fix: 'unsafe', reason: 'the key changes' });
    const body = FORMATS.markdown(fixReport({ dryRun: true, findings: [unsafe], fixed: [unsafe] }), CONTEXT);
    expect(body.match(/^### .*/gm)).toEqual(['### Would be fixed, needs review (1)']);
    expect(body).toContain('the key changes');
  });

  test('text stays text', () => {
    const body = FORMATS.markdown(fixReport({ ...ODD_REPORT, fixed: [oddFinding], staleTests: [ODD] }), CONTEXT);
    expectInert(body);
    expect(renderer.render(body).match(/<li>/g)).toHaveLength(6);
  });

  test('any text renders as itself', () => {
    const unit = fc.constantFrom(...'`*_~[]()<>!#@&;:.,|$\\-+="\' \t\n1aé𐐀', 'www.', 'http://', 'amp', '```');
    const shown = (text) => spansOf(text).reduce((all, { content }) => all + content, '');
    const property = fc.property(fc.string({ unit, maxLength: 30 }), (text) => {
      expectInert(prose(text));
      expect(shown(prose(text))).toBe(printable(text).trim());
      expect(shown(code(`${text}.go`))).toBe(printable(`${text}.go`));
    });
    fc.assert(property, { numRuns: 2000, seed: 1 });
  });

  test.each([1, 100_000])('a huge report fits, with a part of each section (%i characters a message)', (length) => {
    const message = '𐐀'.repeat(length);
    const many = Array.from({ length: 500 }, (_, i) => finding({ file: `${'dir/'.repeat(20)}${i}.go`, message }));
    const staleTests = many.map(({ file }) => file);
    const body = FORMATS.markdown(fixReport({ findings: many, fixed: many, errors: many, staleTests }), CONTEXT);
    expect(Buffer.byteLength(body)).toBeLessThan(65_536);
    const sections = body.split('### ').slice(1);
    expect(sections).toHaveLength(4);
    for (const section of sections) {
      expect(section.match(/^- `/gm).length + Number(/…and (\d+) more/.exec(section)[1])).toBe(500);
    }
  });
});
