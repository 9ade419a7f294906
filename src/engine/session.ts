import { realpathSync } from 'node:fs';
import { basename, relative, resolve, sep } from 'node:path';
import { loadGoParser } from '../go/parser.ts';
import type { Analysis } from '../locks/analyse.ts';
import type { Finding } from '../locks/finding.ts';
import { CONFIG_FILE, Configs, pathMatcher } from '../project/config.ts';
import { resolveTargets, type Target, targetExists } from '../project/discover.ts';
import { History } from '../project/history.ts';
import { type Scan, type ScanRequest, scan } from '../project/scan.ts';
import { embeddedLocks } from '../project/sifter.ts';
import { isInside, type Overlay, reading, Workspace } from '../project/workspace.ts';
import { Program } from '../resolve/program.ts';
import { analyse } from '../rules/inspect.ts';
import type { Rule } from '../rules/rule.ts';
import { loadSqlParser } from '../sql/parser.ts';
import { unique } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import { readBaseline } from './baseline.ts';
import { fingerprintsOf } from './fingerprint.ts';
import { hasJournal } from './journal.ts';
import type { Kind } from './report.ts';

export interface Options {
  /** Default: the process's working folder. */
  readonly cwd?: string;
  /** Files, folders or `folder/...`. Default: the config's `scan_dirs`, or the working folder. */
  readonly paths?: readonly string[];
  /** Also report all that the Go linter does. */
  readonly strict?: boolean;
  readonly select?: readonly Kind[];
  readonly ignore?: readonly Kind[];
  /** Patterns in gitignore syntax, relative to `cwd`. */
  readonly exclude?: readonly string[];
  /** Report only what is new since the merge base with this git ref. */
  readonly since?: string;
  /** The path of a baseline file, whose findings are not reported. */
  readonly baseline?: string;
  /** Work out each finding's `suggestion`. */
  readonly suggestions?: boolean;
  readonly onProgress?: (done: number, total: number) => void;
}

/** One run's view of the code, and what the user asked to hear about. */
export interface Session {
  readonly cwd: string;
  readonly options: Options;
  readonly rules: readonly Rule[];
  readonly analysis: Analysis;
  /** Fingerprints from the baseline and from `since`. */
  readonly known: ReadonlySet<string>;
  /** What the user should be told, short of an error. */
  readonly notes: readonly string[];
  wantsKind(kind: string): boolean;
  /** A path as it is printed. */
  show(path: string): string;
}

async function targetsOf(cwd: string, paths: readonly string[], configs: Configs, notes: string[]): Promise<Target[]> {
  if (paths.length > 0) return resolveTargets(cwd, paths);
  const { scanDirs } = await configs.load(cwd);
  const listed = scanDirs.filter((dir) => isInside(cwd, dir));
  const below = listed.filter(targetExists);
  for (const dir of listed.filter((each) => !below.includes(each)))
    notes.push(`${relative(cwd, dir)} is listed under scan_dirs, but does not exist`);
  return resolveTargets(cwd, below.length > 0 ? below.map((dir) => relative(cwd, dir) || '.') : ['.']);
}

/** The config files that turn the rule off in some of the scanned folders. */
function disablingFiles({ folders, configs }: Scan): string[] {
  return unique(folders.map(({ dir }) => configs.at(dir))).flatMap(({ enabled, path }) =>
    enabled ? [] : (path ?? []),
  );
}

/** `overlay` stands in for files on the disk, by their real paths, as an editor's unsaved buffers do. */
export async function openSession(options: Options, rules: readonly Rule[], overlay?: Overlay): Promise<Session> {
  const kinds = rules.map(({ kind }) => kind);
  const isDefault = (kind: string): boolean => !rules.some((rule) => rule.kind === kind && rule.isOptIn);
  const unknown = [...(options.select ?? []), ...(options.ignore ?? [])].find((kind) => !kinds.includes(kind));
  if (unknown !== undefined) throw new UserError(`unknown kind "${unknown}"; the kinds are ${kinds.join(', ')}`);
  const cwd = reading(options.cwd ?? 'the working folder', () => realpathSync(options.cwd ?? process.cwd()));
  const known = new Set(
    options.baseline === undefined
      ? []
      : readBaseline(resolve(cwd, options.baseline)).entries.map(({ fingerprint }) => fingerprint),
  );
  const history = options.since === undefined ? undefined : new History(cwd, options.since);
  const show = (path: string): string => relative(cwd, path).replaceAll(sep, '/');
  const notes: string[] = [];

  const workspace = new Workspace(overlay);
  const configs = new Configs(workspace, cwd);
  const targets = await targetsOf(cwd, options.paths ?? [], configs, notes);
  const request: ScanRequest = {
    targets,
    excludes: await pathMatcher(cwd, options.exclude ?? []),
    onProgress: options.onProgress,
    // The parsers compile on other threads while the scan goes on. The analysis awaits them, and meets any error there.
    onLock: () => void Promise.allSettled([loadGoParser(), loadSqlParser()]),
    onNote: (note) => notes.push(note),
  };
  const scanned = await scan(workspace, configs, request);
  for (const path of disablingFiles(scanned))
    notes.push(`${show(path)} turns ARGUS-A09 off with "enabled", so the code below it is not checked`);
  for (const { root } of scanned.scanned.filter((module) => hasJournal(module.root)))
    notes.push(
      `a write in ${show(root) || 'this folder'} is under way or was cut short; argus fix finishes or undoes it`,
    );
  if (scanned.fileCount === 0 && scanned.unlisted.length === 0)
    throw new UserError(`no Go files in ${targets.map(({ path }) => relative(cwd, path) || '.').join(', ')}`);
  const analysis = await analyse(new Program(scanned), rules, options.strict ?? false);

  if (history && analysis.findings.length > 0) {
    const read = [...analysis.files, ...analysis.findings.map(({ at }) => at.file)].map(({ path }) => path);
    const past = history.overlayFor(unique(read).flatMap((path) => [path, ...embeddedLocks(workspace, path)]));
    const before = await analyse(new Program(scanned.under(past), analysis.program), rules, options.strict ?? false);
    for (const fingerprint of fingerprintsOf(before).values()) known.add(fingerprint);
  }
  return {
    cwd,
    options,
    rules,
    analysis,
    known,
    notes,
    wantsKind: (kind) =>
      (options.select?.includes(kind as Kind) ?? isDefault(kind)) && !options.ignore?.includes(kind as Kind),
    show,
  };
}

/** Opens a session for writing, after finishing or undoing any write that a kill cut short. Its notes say which. */
export async function openToWrite(options: Options, rules: readonly Rule[]): Promise<Session> {
  const session = await openSession(options, rules);
  const roots = session.analysis.program.scan.scanned.map(({ root }) => root).filter(hasJournal);
  if (roots.length === 0) return session;
  const { recover } = await import('./recover.ts');
  const outcomes: string[] = [];
  // One write can span modules, so settling it in one takes the journals of the others away.
  for (const root of roots) if (hasJournal(root)) outcomes.push(await recover(root, session.show));
  const reopened = await openSession(options, rules);
  return { ...reopened, notes: [...outcomes, ...reopened.notes] };
}

/** A change to one of these can change what is scanned, and how imports resolve. */
const PROJECT_FILES = [CONFIG_FILE, 'go.mod', 'go.work'];

/**
 * The session with some files rewritten, added or removed. Only those are read and parsed again,
 * and `base` keeps nothing of the result. Pass the same base each time, with all changes since.
 */
export async function sessionUnder(base: Session, overlay: Overlay): Promise<Session> {
  const { options, rules, analysis } = base;
  if ([...overlay.keys()].some((path) => PROJECT_FILES.includes(basename(path))))
    return openSession(options, rules, analysis.program.scan.workspace.with(overlay).overlay);
  return { ...base, analysis: await analyse(analysis.program.with(overlay), rules, analysis.strict) };
}

/** The findings of an analysis that are under the named paths and of the selected kinds. */
export function inScope(session: Session, { findings, program }: Analysis): Finding[] {
  return findings.filter(({ kind, at }) => session.wantsKind(kind) && program.scan.isReported(at.file.path));
}
