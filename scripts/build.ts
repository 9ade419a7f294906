import { chmodSync, cpSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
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

// Built apart, because each chunk that it shared would be one more file for every start to load.
await build({ ...options, entryPoints: ['src/project/skim-worker.ts'] });

const { metafile } = await build({
  ...options,
  entryPoints: { argus: 'src/cli.ts', api: 'src/api.ts' },
  splitting: true,
  // The CommonJS libraries in the bundle expect these.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url), __dirname = import.meta.dirname, __filename = import.meta.filename;",
  },
  metafile: true,
});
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
