import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { type BuildOptions, build } from 'esbuild';
import { declarationsOf } from './declarations.ts';
import { licencesOf } from './licences.ts';
import { configSchema } from './schema.ts';

rmSync('dist', { recursive: true, force: true });

const options = {
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  platform: 'node',
  mainFields: ['module', 'main'],
  target: 'node20.19',
  logLevel: 'warning',
} satisfies BuildOptions;

await build({
  ...options,
  entryPoints: {
    argus: 'scripts/launcher.ts',
    record: 'scripts/record-cache.ts',
    'skim-worker': 'src/project/skim-worker.ts',
  },
});

await build({
  ...options,
  entryPoints: ['src/api.ts'],
  splitting: true,
  // The CommonJS libraries in the bundle expect these.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url), __dirname = import.meta.dirname, __filename = import.meta.filename;",
  },
});

// The command line is one function in one script, because Node can cache the code of a script but not of a module.
const { metafile, outputFiles } = await build({
  ...options,
  entryPoints: ['src/cli.ts'],
  format: 'cjs',
  supported: { 'dynamic-import': false },
  // Its ES module declares a `require` of its own, which would hide ours.
  alias: { 'web-tree-sitter': createRequire(import.meta.url).resolve('web-tree-sitter') },
  define: { 'import.meta.url': '__url' },
  metafile: true,
  write: false,
});
// With nothing but ASCII in it, the launcher need not decode it.
const body = outputFiles[0]?.text
  .replace(/^#!.*/, '')
  .replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
writeFileSync(
  'dist/cli.cjs',
  `(function (require, __filename, __dirname) {'use strict'; const __url = require('node:url').pathToFileURL(__filename).href; ${body}})`,
);
chmodSync('dist/argus.js', 0o755);

const assets = {
  'node_modules/web-tree-sitter/web-tree-sitter.wasm': 'web-tree-sitter.wasm',
  'node_modules/tree-sitter-go/tree-sitter-go.wasm': 'tree-sitter-go.wasm',
  'node_modules/libpg-query/wasm/libpg-query.wasm': 'libpg-query.wasm',
  'node_modules/@wasm-fmt/gofmt/gofmt.wasm': 'gofmt.wasm',
};
for (const [from, to] of Object.entries(assets)) cpSync(from, `dist/${to}`);
for (const kind of readdirSync('transforms').filter((name) => name !== 'index.ts'))
  cpSync(`transforms/${kind}/README.md`, `dist/kinds/${kind}.md`);
for (const name of readdirSync('runtime').filter((file) => /(?<!_test)\.go$/.test(file)))
  cpSync(`runtime/${name}`, `dist/runtime/${name}`);

writeFileSync('dist/api.d.ts', declarationsOf('src/api.ts'));
writeFileSync('dist/argus.schema.json', configSchema());
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licencesOf(Object.keys({ ...metafile.inputs, ...assets })));

// The cache holds what a typical run compiles. The example has findings, so its dry run exits with 1.
const recorded = spawnSync(process.execPath, ['dist/record.js', 'fix', '--dry-run', 'examples/payouts'], {
  encoding: 'utf8',
});
rmSync('dist/record.js');
if (recorded.status !== 1) console.warn(`The built command failed on the example:\n${recorded.stderr}`);
