import { declarationName } from '../go/syntax.ts';
import type { Analysis } from '../locks/analyse.ts';
import type { Finding } from '../locks/finding.ts';
import { importPathOf } from '../project/modules.ts';
import type { Program } from '../resolve/program.ts';
import { sha256 } from '../text/hash.ts';

/** What a finding is, without its line. Twins in one function share it. */
export function identityOfFinding(program: Program, { kind, at, subject }: Finding): string {
  const module = program.moduleOf(at.file);
  return JSON.stringify([
    kind,
    module ? importPathOf(module, at.file.dir) : at.file.packageName,
    declarationName(at),
    subject,
  ]);
}

/** Baselines store these, so the recipe belongs to their format. Twins are numbered in order. */
export function fingerprintsOf({ program, findings }: Analysis): Map<Finding, string> {
  const counts = new Map<string, number>();
  return new Map(
    findings.map((finding) => {
      const identity = identityOfFinding(program, finding);
      const count = (counts.get(identity) ?? 0) + 1;
      counts.set(identity, count);
      return [finding, sha256(`${identity}${count}`).toString('hex').slice(0, 32)];
    }),
  );
}
