import { Obstacle } from '../go/obstacle.ts';
import { KeyBook } from '../keys/changes/key-book.ts';
import type { Analysis } from '../locks/analyse.ts';
import type { Finding } from '../locks/finding.ts';
import { type TestUpdate, updateTests } from '../mocks/update.ts';
import { requireEditable } from '../rewrite/editable.ts';
import { attempt, type Context, type Fix, type Naming, refuse } from '../rewrite/fix.ts';
import { changedCoverage } from '../rewrite/ignore-comment.ts';
import type { Rule } from '../rules/rule.ts';
import { cached, unique } from '../text/collections.ts';
import { areCompatible } from './draft.ts';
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

export interface Preference {
  /** Keep a session lock, on a connection of its own, where a rule offers that. Default: the config's `fix.connection`. */
  readonly connection?: boolean;
}

/** A preference, and how it will be acted on. */
export interface Choosing extends Preference {
  /** Set if nothing will look past the first fix of a proposal. */
  readonly takesFirst?: boolean;
}

/** Asks the rules for fixes, and holds each to the conditions that all of them share. */
export class Proposer {
  readonly context: Context;
  private readonly broken: Set<string>;
  private readonly proposals = new Map<Finding, Proposal>();

  constructor(
    analysis: Analysis,
    private readonly rules: readonly Rule[],
    private readonly preference: Choosing = {},
    /** The findings that this run may fix. */
    private readonly open: readonly Finding[] = analysis.findings,
  ) {
    this.context = {
      analysis,
      program: analysis.program,
      keys: new KeyBook(analysis),
      lockNames: new Map(),
      wantsAlternatives: (at) => !preference.takesFirst || this.prefersConnection(at),
    };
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
    return cached(this.proposals, finding, () => this.proposalFor(finding));
  }

  private proposalFor(finding: Finding): Proposal {
    const fixes = attempt(() => this.offersFor(finding).map((fix) => this.withTests(finding, fix)));
    if (fixes instanceof Obstacle) return { finding, fixes: [], tier: 'manual', obstacle: fixes };
    const {
      caveats: [obstacle],
      undecided,
    } = fixes[0] as Fix;
    if (undecided) return { finding, fixes, tier: 'manual', obstacle: undecided };
    return { finding, fixes, tier: obstacle ? 'unsafe' : 'safe', obstacle };
  }

  naming(finding: Finding): Naming | undefined {
    const naming = attempt(() => this.ruleFor(finding).naming?.(finding, this.context));
    if (!naming || naming instanceof Obstacle) return undefined;
    return {
      ...naming,
      accept: (text) => {
        // A name can appear in the fixes of other findings too.
        this.proposals.clear();
        return naming.accept(text);
      },
    };
  }

  private prefersConnection(at: Finding['at']): boolean {
    return this.preference.connection ?? this.context.program.scan.configs.at(at.file.dir).connection;
  }

  /** The rule's fixes, with the one that the user prefers first. */
  private offersFor(finding: Finding): readonly Fix[] {
    const fixes = this.ruleFor(finding)
      .fixes(finding, this.context)
      .map((fix) => {
        const moved = fix.isComment ? undefined : changedCoverage(fix.edits);
        return this.vet(moved ? { ...fix, caveats: [...fix.caveats, moved] } : fix, finding.at);
      });
    const chosen = this.prefersConnection(finding.at) ? fixes.find(({ choice }) => choice === 'connection') : undefined;
    return chosen ? [{ ...chosen, undecided: undefined }, ...fixes.filter((fix) => fix !== chosen)] : fixes;
  }

  /**
   * A fix together with the updates of the tests that mock its lock. Locks whose tests share one
   * expectation, as in a helper, are fixed as one, since half of them would fail whichever way it was written.
   */
  private withTests(finding: Finding, own: Fix): Fix {
    const { analysis } = this.context;
    const updated = (fix: Fix, { edits, caveats }: TestUpdate): Fix =>
      edits.length + caveats.length > 0
        ? { ...fix, edits: [...fix.edits, ...edits], caveats: [...fix.caveats, ...caveats] }
        : fix;
    const alone = updateTests(analysis, own);
    const members = new Set([finding]);
    let [fix, update] = [own, alone];
    while (update.shared.length > 0) {
      const calls = update.shared.flatMap((site) => [site.call, analysis.verdicts.get(site)?.lock?.call]);
      const others = this.open.filter(
        (other) => other.kind === finding.kind && calls.includes(other.at) && !members.has(other),
      );
      const joined = others.length > 0 ? this.joined(fix, others) : undefined;
      if (!joined) return updated(own, alone);
      for (const other of others) members.add(other);
      [fix, update] = [joined, updateTests(analysis, joined)];
    }
    return updated(fix, update);
  }

  /** One fix that also repairs other findings, each in the same form, if they all have that form and none overlap. */
  private joined(fix: Fix, others: readonly Finding[]): Fix | undefined {
    const parts = [fix];
    for (const other of others) {
      const offers = attempt(() => this.offersFor(other));
      const part = offers instanceof Obstacle ? undefined : offers.find(({ choice }) => choice === fix.choice);
      if (!part || part.undecided) return undefined;
      parts.push(part);
    }
    const edits = parts.flatMap((part) => part.edits);
    if (!areCompatible(edits)) return undefined;
    const repairs = [...parts.flatMap((part) => part.repairs ?? []), ...others.map(({ at }) => at)];
    return { ...fix, edits, repairs, caveats: parts.flatMap(({ caveats }) => caveats) };
  }

  ruleFor(finding: Finding): Rule {
    return this.rules.find(({ kind }) => kind === finding.kind) as Rule;
  }
}
