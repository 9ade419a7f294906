import { type Analysis, factsOf } from '../locks/analyse.ts';
import type { Finding } from '../locks/finding.ts';
import { isIgnored } from '../locks/ignore.ts';
import type { Program } from '../resolve/program.ts';
import { compare, uniqueBy } from '../text/collections.ts';
import type { Rule } from './rule.ts';

/** A call whose SQL has several spellings is one finding, and two lock functions in one statement are two. */
function identityOf({ at, kind, site }: Finding): string {
  return [at.file.path, at.start, at.end, kind, site && !site.query.varies ? site.at : ''].join();
}

/** Runs every rule on a program. Findings at one place come in the order of the rules. */
export async function analyse(program: Program, rules: readonly Rule[], strict: boolean): Promise<Analysis> {
  const facts = await factsOf(program, strict);
  const found = rules
    .flatMap((rule) => rule.check(facts).map((fault): Finding => ({ ...fault, kind: rule.kind })))
    .filter(({ site, at }) => !(site ? facts.ignored.has(site) : isIgnored(at)));
  const findings = uniqueBy(found, identityOf).sort(
    (a, b) => compare(a.at.file.path, b.at.file.path) || a.at.start - b.at.start,
  );
  return { ...facts, findings };
}
