import type { Analysis } from '../detect/analyse.ts';
import type { Finding, Kind } from '../detect/finding.ts';
import { Obstacle } from '../go/obstacle.ts';
import { requireEditable } from '../rewrite/editable.ts';
import {
  attempt,
  type Context,
  type Fix,
  type Naming,
  refuse,
  type Transform,
  type Transforms,
} from '../rewrite/fix.ts';
import { changedCoverage } from '../rewrite/ignore-comment.ts';
import { KeyBook } from '../rewrite/key-book.ts';
import { unique } from '../text/collections.ts';
import type { Tier } from './report.ts';

/** What can be done about a finding. */
export interface Proposal {
  readonly finding: Finding;
  /** The best fix first. */
  readonly fixes: readonly Fix[];
  readonly tier: Tier;
  /** Why the tier is not `safe`. */
  readonly obstacle?: Obstacle;
}

/** Asks the transforms for fixes, and holds each to the rules that all of them share. */
export class Proposer {
  readonly context: Context;
  private readonly broken: Set<string>;

  constructor(
    analysis: Analysis,
    private readonly transforms: Transforms,
  ) {
    this.context = { analysis, program: analysis.program, keys: new KeyBook(analysis), lockNames: new Map() };
    this.broken = new Set(analysis.failures.map(({ path }) => path));
  }

  /** Throws an Obstacle if the fix edits a file that must stay as it is. */
  vet(fix: Fix, at: Finding['at']): Fix {
    for (const file of unique([at.file, ...fix.edits.map((edit) => edit.file)])) {
      requireEditable(this.context.program, at, file);
      if (this.broken.has(file.path))
        refuse(at, 'another lock in the file could not be analysed', 'Mend that error, then run argus again.');
    }
    return fix;
  }

  propose(finding: Finding): Proposal {
    const fixes = attempt(() =>
      this.transformFor(finding)
        .fixes(finding, this.context)
        .map((fix) => {
          const moved = 'isSound' in finding && finding.isSound ? undefined : changedCoverage(fix.edits);
          return this.vet(moved ? { ...fix, caveats: [...fix.caveats, moved] } : fix, finding.at);
        }),
    );
    if (fixes instanceof Obstacle) return { finding, fixes: [], tier: 'manual', obstacle: fixes };
    const {
      caveats: [obstacle],
      choice,
    } = fixes[0] as Fix;
    if (choice === 'asked' && 'rival' in finding) {
      const recipe = 'Choose at the prompt of `argus fix`, or run `argus keys --merge` or `argus keys --rekey`.';
      return {
        finding,
        fixes,
        tier: 'manual',
        obstacle: new Obstacle(finding.rival.at, 'only you know whether the two names are one lock or two', recipe),
      };
    }
    return { finding, fixes, tier: obstacle ? 'unsafe' : 'safe', obstacle };
  }

  naming(finding: Finding): Naming | undefined {
    const naming = attempt(() => this.transformFor(finding).naming?.(finding, this.context));
    return naming instanceof Obstacle ? undefined : naming;
  }

  private transformFor(finding: Finding): Transform<Kind> {
    return this.transforms[finding.kind] as Transform<Kind>;
  }
}
