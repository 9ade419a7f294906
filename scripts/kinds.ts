// Writes docs/kinds.md from the rules and the page beside each. `npm run docs` runs it, and a test keeps the two in step.
import { readFileSync, writeFileSync } from 'node:fs';
import type { Rule } from '../src/rules/rule.ts';
import { RULES } from '../transforms/index.ts';

const rules: readonly Rule[] = RULES;
const list = rules.map(
  ({ kind, title, isOptIn }) => `- [\`${kind}\`](#${kind}): ${title}${isOptIn ? ' (only with `--select`)' : ''}`,
);
const pages = rules.map(({ kind }) =>
  readFileSync(`transforms/${kind}/README.md`, 'utf8')
    .replace(/^#(?=#* )/gm, '##')
    .replaceAll('](../../docs/', '](')
    .replace(/\]\(\.\.\/([\w-]+)\/README\.md\)/g, '](#$1)'),
);
const page = `# Kinds of finding

\`argus explain <kind>\` prints one section of this page. A fix is **safe** (applied by default), **unsafe** (a person must judge it) or **manual** (no edit); [Safety](safety.md) says how the tier is chosen.

${list.join('\n')}

${pages.join('\n')}`;
writeFileSync(process.argv[2] ?? 'docs/kinds.md', page);
