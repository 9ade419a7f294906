import type { GoFile } from '../go/file.ts';
import type { Analysis } from '../locks/analyse.ts';
import type { Finding } from '../locks/finding.ts';
import { directivesFor } from '../locks/ignore.ts';
import { mentionsIn } from '../locks/mentions.ts';
import { compose } from '../rewrite/compose.ts';
import type { Fix } from '../rewrite/fix.ts';
import { uniqueBy } from '../text/collections.ts';
import { hunksOf } from '../text/diff.ts';
import { fingerprintsOf } from './fingerprint.ts';
import { type Choosing, type Proposal, Proposer } from './propose.ts';
import type { Kind, Place, Problem, Report, ReportedFinding, ReportedMention } from './report.ts';
import { inScope, type Session } from './session.ts';

export function placeOf(session: Session, file: GoFile, offset: number): Place {
  return { file: session.show(file.path), ...file.lines.position(offset) };
}

/** Two lock functions in one statement can have the same fault, of which the user is told once. */
function distinctFindings(session: Session, analysis: Analysis): Finding[] {
  return uniqueBy(inScope(session, analysis), ({ at, kind, message }) =>
    [at.file.path, at.start, at.end, kind, message].join('\0'),
  );
}

/** An analysis as the user is told of it. */
export class View {
  readonly proposer: Proposer;
  /** What is reported: in scope, and not known from before. */
  readonly findings: readonly Finding[];
  readonly fingerprints: ReadonlyMap<Finding, string>;

  constructor(
    private readonly session: Session,
    readonly analysis: Analysis,
    private readonly preference: Choosing = {},
  ) {
    this.fingerprints = fingerprintsOf(analysis);
    this.findings = distinctFindings(session, analysis).filter(
      (finding) => !session.known.has(this.fingerprints.get(finding) as string),
    );
    this.proposer = new Proposer(analysis, session.rules, preference, this.findings);
  }

  /** The same user's view of the code after a fix. */
  of(analysis: Analysis): View {
    return analysis === this.analysis ? this : new View(this.session, analysis, this.preference);
  }

  private suggestion({ finding, fixes, tier }: Proposal): ReportedFinding['suggestion'] {
    const [change, ...others] = tier === 'safe' ? compose(this.analysis.program, (fixes[0] as Fix).edits) : [];
    const [hunk, ...more] =
      change?.path === finding.at.file.path && others.length === 0
        ? hunksOf(change.before ?? '', change.after ?? '', 0)
        : [];
    const replaced = hunk?.lines.filter(({ mark }) => mark === '-').length;
    if (!hunk || !replaced || more.length > 0) return undefined;
    const text = hunk.lines.flatMap((line) => (line.mark === '+' ? [line.text] : [])).join('');
    return { line: hunk.oldStart, endLine: hunk.oldStart + replaced - 1, text };
  }

  describe(proposal: Proposal): ReportedFinding {
    const { finding, tier, obstacle, fixes } = proposal;
    const { kind, severity, message, at } = finding;
    const place = placeOf(this.session, at.file, at.start);
    const end = at.file.lines.position(at.end);
    const [reasonless] = directivesFor(at);
    return {
      kind: kind as Kind,
      severity,
      ...place,
      endLine: end.line,
      endColumn: end.column,
      source: Array.from({ length: end.line - place.line + 1 }, (_, i) => at.file.lines.content(place.line + i)),
      message,
      fix: tier,
      fixTitle: tier === 'manual' ? undefined : fixes[0]?.title,
      cost: tier === 'manual' ? undefined : fixes[0]?.cost,
      reason: obstacle?.reason,
      obstacle: obstacle && placeOf(this.session, obstacle.at.file, obstacle.at.start),
      recipe: obstacle?.recipe,
      note:
        reasonless &&
        `the ignore comment on line ${reasonless.line} does not count: it needs a reason of two words or more`,
      fingerprint: this.fingerprints.get(finding) as string,
      suggestion: this.session.options.suggestions ? this.suggestion(proposal) : undefined,
    };
  }

  failures(): Problem[] {
    const { session, analysis } = this;
    return analysis.failures
      .filter(({ path }) => analysis.program.scan.isReported(path))
      .map(({ path, place, reason }) => ({
        ...(place ? placeOf(session, place.file, place.offset) : { file: session.show(path) }),
        message: `not analysed: ${reason}`,
      }));
  }

  report(problems: readonly Problem[] = []): Report {
    const { session, analysis } = this;
    const { scan } = analysis.program;
    const mentions = mentionsIn(
      analysis,
      analysis.files.filter(({ path }) => scan.isReported(path)),
    );
    return {
      version: 1,
      findings: this.findings.map((finding) => this.describe(this.proposer.propose(finding))),
      errors: [...this.failures(), ...problems],
      notes: session.notes,
      mentions: mentions.map(
        ({ file, offset, ...account }): ReportedMention => ({ ...placeOf(session, file, offset), ...account }),
      ),
      filesScanned: scan.fileCount,
      known: distinctFindings(session, analysis).length - this.findings.length,
    };
  }
}
