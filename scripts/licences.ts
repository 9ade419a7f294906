import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Works that are compiled into a package's wasm file. The package lacks their licences, so scripts/licences holds them. */
const COMPILED_IN: Readonly<Record<string, readonly string[]>> = {
  '@wasm-fmt/gofmt': ['Go', 'TinyGo'],
  'libpg-query': ['libpg_query', 'PostgreSQL'],
};

function noticeOf(dir: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8'));
  const files = readdirSync(dir).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
  if (files.length === 0) throw new Error(`${name} is bundled, and has no licence file`);
  const texts = files.sort().map((file) => readFileSync(join(dir, file), 'utf8').trim());
  const compiledIn = (COMPILED_IN[name] ?? []).flatMap((work) => [
    `-- ${work}, parts of which are compiled into ${name} --`,
    readFileSync(join(import.meta.dirname, 'licences', `${work}.txt`), 'utf8').trim(),
  ]);
  return [`== ${name} ${version} (${license}) ==`, ...texts, ...compiledIn].join('\n\n');
}

/** The licences of the packages to which these files belong. */
export function licencesOf(files: readonly string[]): string {
  const dirs = new Set(files.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const notices = new Set([...dirs].map(noticeOf).sort());
  return `${['argus-fix bundles the following packages.', ...notices].join('\n\n')}\n`;
}
