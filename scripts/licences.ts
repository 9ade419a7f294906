import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Works that are compiled into a package's wasm file, and whose licences the package does not carry. */
const COMPILED_IN: Readonly<Record<string, string>> = {
  '@wasm-fmt/gofmt':
    'gofmt.wasm also holds parts of the Go standard library (The Go Authors; BSD-3-Clause, https://go.dev/LICENSE) and of the TinyGo runtime (The TinyGo Authors; BSD-3-Clause, https://github.com/tinygo-org/tinygo).',
  'libpg-query':
    'libpg-query.wasm also holds libpg_query (BSD-3-Clause, https://github.com/pganalyze/libpg_query) and parts of PostgreSQL (The PostgreSQL Global Development Group; PostgreSQL License, https://www.postgresql.org/about/licence/).',
};

function noticeOf(dir: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8'));
  const files = readdirSync(dir).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
  if (files.length === 0) throw new Error(`${name} is bundled, and has no licence file`);
  const texts = files.sort().map((file) => readFileSync(join(dir, file), 'utf8').trim());
  return [`== ${name} ${version} (${license}) ==`, ...texts, COMPILED_IN[name]].filter(Boolean).join('\n\n');
}

/** The licences of the packages to which these files belong. */
export function licencesOf(files: readonly string[]): string {
  const dirs = new Set(files.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const notices = new Set([...dirs].map(noticeOf).sort());
  return `${['argus-fix bundles the following packages.', ...notices].join('\n\n')}\n`;
}
