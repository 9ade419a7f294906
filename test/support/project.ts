import { spawn } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { afterAll } from 'vitest';

export const ROOT = resolve(import.meta.dirname, '../..');
export const CLI = join(ROOT, 'dist/argus.js');
export const MODULE = 'example.com/app';

const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'argus-test-')));
afterAll(() => fs.rmSync(scratch, { recursive: true, force: true }));

/** A go.mod and go.sum that list every driver. */
export function moduleFiles(path = MODULE, dir = '') {
  const read = (name) => fs.readFileSync(join(ROOT, 'runtime', name), 'utf8');
  return {
    [`${dir}go.mod`]: read('go.mod').replace(/^module .*/m, `module ${path}`),
    [`${dir}go.sum`]: read('go.sum'),
  };
}

export function exec(command, args, { input = '', ...options } = {}) {
  return new Promise((done, fail) => {
    const child = spawn(command, args, options);
    const [out, err] = [[], []];
    child.stdout.on('data', (chunk) => out.push(chunk));
    child.stderr.on('data', (chunk) => err.push(chunk));
    child.stdin.on('error', () => {}).end(input);
    child.on('error', fail);
    child.on('close', (code, signal) =>
      done({ code, signal, stdout: `${Buffer.concat(out)}`, stderr: `${Buffer.concat(err)}` }),
    );
  });
}

/** A folder of files, in a Go module unless `files` has a go.mod or go.work of its own or `bare` is set. */
export class Project {
  dir = fs.mkdtempSync(join(scratch, 'p'));

  constructor(files, { bare = false } = {}) {
    const hasModule = Object.keys(files).some((name) => /go\.(mod|work)$/.test(name));
    this.write({ ...(bare || hasModule ? {} : moduleFiles()), ...files });
  }

  path(name) {
    return join(this.dir, name);
  }

  write(files) {
    for (const [name, content] of Object.entries(files)) {
      fs.mkdirSync(dirname(this.path(name)), { recursive: true });
      fs.writeFileSync(this.path(name), content);
    }
  }

  read(name) {
    return fs.readFileSync(this.path(name), 'utf8');
  }

  /** Every regular file outside .git, by name. */
  snapshot() {
    const entries = fs
      .readdirSync(this.dir, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile());
    const names = entries.map((entry) => join(entry.parentPath, entry.name).slice(this.dir.length + 1));
    return Object.fromEntries(
      names
        .filter((name) => !name.startsWith('.git/'))
        .sort()
        .map((name) => [name, this.read(name)]),
    );
  }

  exec(command, args, options = {}) {
    return exec(command, args, { cwd: this.dir, ...options });
  }

  /** Runs a command that must succeed. */
  async must(command, args, options = {}) {
    const { code, stdout, stderr } = await this.exec(command, args, options);
    if (code !== 0) throw new Error(`${command} ${args.join(' ')} exited with ${code}\n${stdout}${stderr}`);
    return stdout;
  }

  git(...args) {
    return this.must('git', [
      '-c',
      'user.name=argus test',
      '-c',
      'user.email=test@example.com',
      '-c',
      'init.defaultBranch=main',
      ...args,
    ]);
  }

  async commit(message = 'Commit') {
    if (!fs.existsSync(this.path('.git'))) await this.git('init');
    await this.git('add', '-A');
    await this.git('commit', '--allow-empty', '-m', message);
  }

  argus(...args) {
    return this.exec(process.execPath, [CLI, ...args]);
  }

  async json(...args) {
    const { stdout, stderr } = await this.argus(...args, '--format', 'json');
    if (stdout === '') throw new Error(stderr);
    return JSON.parse(stdout);
  }
}
