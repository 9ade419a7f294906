import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Files } from './shapes.ts';
import { sitePackage } from './sites.ts';

/** Inputs are kept here between runs. */
export const HOME = join(tmpdir(), 'argus-bench');

/** Read as text only; nothing in them is built. */
const MODULES = [
  'github.com/aws/aws-sdk-go@v1.55.8',
  'github.com/aws/aws-sdk-go-v2/service/ec2@v1.200.0',
  'github.com/docker/docker@v28.5.1+incompatible',
  'golang.org/x/tools@v0.38.0',
  'k8s.io/api@v0.34.1',
  'k8s.io/client-go@v0.34.1',
];
const SITES_PER_MODULE = 5;

export function run(command: string, args: readonly string[], cwd = HOME): string {
  return execFileSync(command, args, { cwd, encoding: 'utf8', maxBuffer: Number.POSITIVE_INFINITY });
}

function write(dir: string, files: Readonly<Record<string, string>>): void {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(dir, name)), { recursive: true });
    fs.writeFileSync(join(dir, name), text);
  }
}

/** Only files that every tool reads, so that none gains by skipping tests or vendored code. */
function sourcesIn(dir: string): string[] {
  return fs
    .readdirSync(dir, { recursive: true, encoding: 'utf8' })
    .filter(
      (name) =>
        /\.go$/.test(name) &&
        !/_test\.go$|(?:^|\/)(?:testdata\/|vendor\/|[._])/.test(name) &&
        fs.statSync(join(dir, name)).isFile(),
    );
}

function once(name: string, build: (dir: string) => void, isRepository = true): string {
  const dir = join(HOME, name);
  if (fs.existsSync(`${dir}.done`)) return dir;
  fs.rmSync(dir, { recursive: true, force: true });
  fs.mkdirSync(dir, { recursive: true });
  build(dir);
  const commit = [
    '-c',
    'user.name=bench',
    '-c',
    'user.email=bench@example.com',
    '-c',
    'gc.auto=0',
    'commit',
    '-qm',
    'Input',
  ];
  for (const args of isRepository ? [['init', '-q'], ['-c', 'core.compression=0', 'add', '-A'], commit] : [])
    run('git', args, dir);
  fs.writeFileSync(`${dir}.done`, '');
  return dir;
}

function download(module: string): string {
  return JSON.parse(run('go', ['mod', 'download', '-json', module])).Dir;
}

function copySources(from: string, to: string): void {
  for (const name of sourcesIn(from)) write(to, { [name]: fs.readFileSync(join(from, name), 'utf8') });
}

/** Go's own source and the modules above. Further copies are hard links, each with lock sites of its own. */
export function tree(copies: number, asOneModule = false): string {
  const sources = once(
    'sources',
    (dir) => {
      const origins = [
        ['std', join(run('go', ['env', 'GOROOT']).trim(), 'src')],
        ...MODULES.map((module) => [module.split('@')[0], download(module)]),
      ];
      for (const [i, [path, from]] of origins.entries()) {
        copySources(from as string, join(dir, `m${i}`));
        write(dir, { [`m${i}/go.mod`]: `module ${path}\n\ngo 1.25\n` });
      }
    },
    false,
  );
  return once(
    `tree${copies}${asOneModule ? '-mono' : ''}`,
    (dir) => {
      let site = 0;
      for (let copy = 0; copy < copies; copy++) {
        run('cp', ['-al', sources, join(dir, `c${copy}`)]);
        for (const module of fs.readdirSync(sources)) {
          write(join(dir, `c${copy}`, module, 'jobs'), sitePackage(site, SITES_PER_MODULE));
          site += SITES_PER_MODULE;
          if (asOneModule) fs.rmSync(join(dir, `c${copy}`, module, 'go.mod'));
        }
      }
      if (asOneModule) write(dir, { 'go.mod': 'module example.com/mono\n\ngo 1.25\n' });
    },
    copies === 1,
  );
}

/** A published module with advisory locks of its own. */
export function realRepository(): string {
  return once('real', (dir) => {
    const from = download('github.com/golang-migrate/migrate/v4@v4.18.3');
    copySources(from, dir);
    write(dir, { 'go.mod': fs.readFileSync(join(from, 'go.mod'), 'utf8') });
  });
}

/** Sites in packages of 200, each package padded with 10,000 other declarations. */
export function manySites(count: number): string {
  return once(`sites${count}`, (dir) => {
    write(dir, { 'go.mod': 'module example.com/sites\n\ngo 1.25\n' });
    for (let first = 0; first < count; first += 200)
      write(join(dir, `p${first}`), sitePackage(first, Math.min(200, count), 50));
  });
}

export function oneFile(sites: number): string {
  return once(`file${sites}`, (dir) => {
    const files = Object.values(sitePackage(0, sites));
    write(dir, {
      'go.mod': 'module example.com/one\n\ngo 1.25\n',
      'jobs.go': files.map((text, i) => (i === 0 ? text : text.replace(/^[\s\S]*?\)\n/, ''))).join(''),
    });
  });
}

/** It is written anew on each run, so that a change to its generator cannot go unnoticed. */
export function generated(shape: (size: number) => Files, size: number): string {
  const name = `${shape.name}${size}`;
  fs.rmSync(join(HOME, `${name}.done`), { force: true });
  return once(name, (dir) => write(dir, shape(size)), false);
}

export function sizeOf(dir: string): string {
  const sizes = run('find', ['.', '-name', '*.go', '-printf', '%s\\n'], dir).trim().split('\n').map(Number);
  return `${sizes.length} files, ${(sizes.reduce((a, b) => a + b) / 1e6).toFixed(1)} MB`;
}

/** A copy of a build, as another release of Node finds it. */
export function withoutCodeCache(cli: string): string {
  const dir = join(HOME, 'uncached');
  fs.rmSync(dir, { recursive: true, force: true });
  fs.cpSync(dirname(cli), dir, { recursive: true, filter: (path) => !path.endsWith('.cache') });
  write(dir, { 'package.json': '{"type": "module"}' });
  return join(dir, 'argus.js');
}
