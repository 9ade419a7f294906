import { STRING_TYPES } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { Obstacle } from '../go/obstacle.ts';
import { calledName, callTaking, declarationName } from '../go/syntax.ts';
import type { Analysis } from '../locks/analyse.ts';
import type { LockSite } from '../locks/sites.ts';
import { destinationsOf } from '../resolve/forward.ts';
import { stringCarrying } from '../resolve/strings.ts';
import { whyUneditable } from '../rewrite/editable.ts';
import type { Fix, SourceEdit } from '../rewrite/fix.ts';
import { groupBy, unique, uniqueBy } from '../text/collections.ts';
import { contains } from '../text/edits.ts';
import { isPgx, type SiteChange, siteChanges, sitesNear } from './changes.ts';
import {
  type Expectation,
  expectationsIn,
  expectationsNear,
  isDiscarded,
  namesLock,
  patternsAccepting,
} from './expectations.ts';
import { comparedStrings, fakeHandle, isOutdatedBy } from './fakes.ts';
import { CannotFollow, follow } from './follow.ts';
import { isQuoteMeta } from './pattern.ts';
import { type Suite, suiteFor } from './suite.ts';

/** What keeps the user's tests passing after a fix. */
export interface TestUpdate {
  readonly edits: readonly SourceEdit[];
  /** The tests that a person has to update. */
  readonly caveats: readonly Obstacle[];
  /** Locks that share an expectation with this fix's. If they were fixed with it, a caveat would go. */
  readonly shared: readonly LockSite[];
}

class SharedWith extends CannotFollow {
  constructor(readonly site: LockSite) {
    super(
      `it also stands for the call in ${declarationName(site.call)}, which this fix does not change in the same way`,
    );
  }
}

/** Tells which expectations stand for which sites: the pattern and arguments fit, and one test runs both. */
class Attribution {
  constructor(
    private readonly analysis: Analysis,
    private readonly suite: Suite,
  ) {}

  private accepts(expectation: Expectation, site: LockSite): boolean {
    return patternsAccepting(this.suite.program, expectation, site).length > 0;
  }

  private areRunTogether({ call }: Expectation, site: LockSite): boolean {
    const users = this.suite.usersOf(site.call.declaration);
    return [...this.suite.usersOf(call.declaration)].some((user) => users.has(user));
  }

  sitesOf(expectation: Expectation): LockSite[] {
    return this.analysis.sites.filter(
      (site) => this.accepts(expectation, site) && this.areRunTogether(expectation, site),
    );
  }

  /** `sure` name the lock and are run with the site. `doubtful` accept its call, and may stand for it or for another. */
  expectationsOf(site: LockSite): { sure: Expectation[]; doubtful: Expectation[] } {
    const { suite } = this;
    const accepting = expectationsNear(suite, site).filter((each) => this.accepts(each, site));
    const named = accepting.filter((each) => patternsAccepting(suite.program, each, site).some(namesLock));
    const sure = named.filter((each) => this.areRunTogether(each, site));
    const unclaimed = named.filter(
      (each) => each.call.file.dir === site.call.file.dir && this.sitesOf(each).length === 0,
    );

    const explained = new Set(sure.flatMap(({ call }) => suite.testsOf(call.declaration)));
    const others = new Set(suite.testsOf(site.call.declaration).filter((test) => !explained.has(test)));
    const vague = accepting.filter(
      (each) => !named.includes(each) && suite.testsOf(each.call.declaration).some((test) => others.has(test)),
    );
    return { sure, doubtful: [...unclaimed, ...vague] };
  }

  /** The expectations that an edit alters: if it is in a constant, all those that use it. */
  alteredBy(edit: SourceEdit, expectation: Expectation): Expectation[] {
    const { program } = this.suite;
    const literal = edit.file
      .declarationAt(edit.start)
      ?.root?.find(...STRING_TYPES)
      .find((node) => contains(node, edit));
    if (!literal) return [expectation];
    const carrier = (node: Node): Node | undefined => {
      const call = callTaking(node);
      return call && isQuoteMeta(program, call) ? call : stringCarrying(program, node);
    };
    return destinationsOf(program, literal, carrier).flatMap((use) => {
      const found = expectationsIn(program, use.declaration).find(({ call }) => call === callTaking(use));
      // A string that is handed to a helper ends, as far as this search sees, at the helper's call.
      if (found || use === literal) return found ?? expectation;
      throw new CannotFollow(`its SQL is also used in ${declarationName(use)}`);
    });
  }
}

function caveatFor(suite: Suite, at: Node, reason: string): Obstacle {
  const [test = at.declaration] = suite.testsOf(at.declaration);
  const name = test.names[0] && test.names[0] !== '_' ? test.names[0] : 'a test';
  return new Obstacle(at, `${name} ${reason}`, 'Update that test when you apply the fix.');
}

/** sqlmock fails `db.Close()` unless a Close is expected for each connection that was opened. */
function checkedClose(suite: Suite, expectations: readonly Expectation[]): Node | undefined {
  const tests = new Set(expectations.flatMap(({ call }) => suite.testsOf(call.declaration)));
  const declarations = suite.files.flatMap((file) => file.mentioning('ExpectClose'));
  return declarations
    .filter((declaration) => suite.testsOf(declaration).some((test) => tests.has(test)))
    .flatMap(({ root }) => root?.find('call_expression') ?? [])
    .find((call) => calledName(call) === 'Close' && !isDiscarded(call));
}

/** What else a test relies on that the change of a site upsets. Working out that change is costly, so it is done last. */
function standInCaveats(
  { program }: Analysis,
  suite: Suite,
  site: LockSite,
  expectations: readonly Expectation[],
  changeOf: () => SiteChange | undefined,
): Obstacle[] {
  const close = isPgx(site) ? undefined : checkedClose(suite, expectations);
  const fake = fakeHandle(suite, program, site);
  const compared = comparedStrings(suite, site.call.file.dir);
  const change = close || fake || compared.length > 0 ? changeOf() : undefined;
  const [test] = change ? suite.testsOf(site.call.declaration) : [];
  if (!change || !test) return [];

  const outdated = compared.find((literal) => isOutdatedBy(literal, change));
  const takesConnection = change.kind === 'begins' || change.kind === 'pinned';
  return [
    close &&
      takesConnection &&
      caveatFor(
        suite,
        close,
        "checks that one connection is closed, and the lock's own is a second: it may need another ExpectClose",
      ),
    fake &&
      (takesConnection || change.kind === 'other') &&
      caveatFor(suite, fake, "puts a fake in the database's place, and the fix makes other calls of it"),
    outdated &&
      new Obstacle(
        outdated,
        `the tests, such as ${test.names[0]}, look for the old SQL`,
        'Update that comparison when you apply the fix.',
      ),
  ].flatMap((caveat) => caveat || []);
}

function updateSuite(
  analysis: Analysis,
  fix: Fix,
  suite: Suite,
  near: readonly LockSite[],
  changes: () => readonly SiteChange[],
): TestUpdate {
  const update = { edits: [] as SourceEdit[], caveats: [] as Obstacle[], shared: [] as LockSite[] };
  const attribution = new Attribution(analysis, suite);
  const { program } = suite;
  const editsFor = (expectation: Expectation, site: LockSite): SourceEdit[] => {
    const change = changes().find(({ before }) => before === site);
    return change ? follow({ program, fix, expectation, change }) : [];
  };

  /** The edits of an expectation, if they are right for every site that it stands for. */
  const checkedEdits = (expectation: Expectation, site: LockSite): SourceEdit[] => {
    const edits = editsFor(expectation, site);
    const isAmong = (edit: SourceEdit, others: readonly SourceEdit[]): boolean =>
      others.some(({ file, start, text }) => file === edit.file && start === edit.start && text === edit.text);
    for (const edit of edits) {
      const [why] = whyUneditable(analysis.program, edit.file) ?? [];
      if (why) throw new CannotFollow(why);
      for (const altered of attribution.alteredBy(edit, expectation)) {
        const isConcerned = (other: LockSite): boolean =>
          patternsAccepting(program, altered, other).some(
            ({ pieces }) =>
              altered.patterns.length === 1 ||
              pieces.some(({ node }) => contains(node, edit) && node.file === edit.file),
          );
        const other = attribution
          .sitesOf(altered)
          .find((each) => isConcerned(each) && !isAmong(edit, editsFor(altered, each)));
        if (other) throw new SharedWith(other);
      }
    }
    return edits;
  };

  for (const site of near) {
    const { sure, doubtful } = attribution.expectationsOf(site);
    const what = site.fn.action === 'lock' ? 'lock' : 'unlock';
    for (const expectation of [...sure, ...doubtful]) {
      try {
        if (sure.includes(expectation)) update.edits.push(...checkedEdits(expectation, site));
        else if (editsFor(expectation, site).length > 0) throw new CannotFollow('it may stand for another statement');
      } catch (error) {
        if (!(error instanceof CannotFollow)) throw error;
        if (error instanceof SharedWith) update.shared.push(error.site);
        const verb = sure.includes(expectation) ? 'expects' : 'may expect';
        update.caveats.push(
          caveatFor(
            suite,
            expectation.call,
            `${verb} the old ${what}, and argus cannot update the expectation: ${error.message}`,
          ),
        );
      }
    }
    update.caveats.push(
      ...standInCaveats(analysis, suite, site, sure, () => changes().find(({ before }) => before === site)),
    );
  }
  return update;
}

/** Works out what a fix does to the locks that tests mock, and makes their expectations follow. */
export function updateTests(analysis: Analysis, fix: Fix): TestUpdate {
  const { program } = analysis;
  const near = sitesNear(analysis, fix);
  let known: SiteChange[] | undefined;
  const changes = (): SiteChange[] => {
    known ??= siteChanges(program, fix, near);
    return known;
  };
  const updates = [...groupBy(near, (site) => suiteFor(program, site))].flatMap(([suite, sites]) =>
    suite ? [updateSuite(analysis, fix, suite, sites, changes)] : [],
  );
  return {
    edits: updates.flatMap(({ edits }) => edits),
    caveats: uniqueBy(
      updates.flatMap(({ caveats }) => caveats),
      ({ at }) => at,
    ),
    shared: unique(updates.flatMap(({ shared }) => shared)),
  };
}
