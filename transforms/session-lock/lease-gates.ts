import { leadingStart, lineStart, nextLineStart, standsAlone } from '../../src/go/layout.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { lookupLocal } from '../../src/go/scope.ts';
import { sidesOf } from '../../src/go/syntax.ts';
import { workIn } from '../../src/locks/section.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referencesTo } from '../../src/resolve/references.ts';
import type { SourceEdit } from '../../src/rewrite/fix.ts';
import { type Extras, indent, indentOf, insertAt, insertBefore } from '../../src/rewrite/statements.ts';
import type { Spelt } from './lease-calls.ts';
import { whyNotAsking } from './lease-conditions.ts';
import { awaitedBy, channelOf, comparedToNil, contextAsked, headerOf, isPause, isStop } from './lease-loops.ts';
import { type Reign, runsIn, type Tenure } from './lease-tenure.ts';

/*
 *     case <-tick.C:        case job := <-jobs:        for {
 *         if lease.Lost() {     if !lease.Wait(ctx) {      if !lease.Lost() {
 *             continue              continue                   work()
 *         }                     }                          }
 *         work()                run(job)                   time.Sleep(pause)
 *
 * A loop whose lock is lost does no work until the lease has it back. It does not return: nothing
 * would start it again, so a restart of the database would leave no leader at all.
 */

/** The edits that pause a loop while its lease is lost, or undefined if there is no safe place for them. */
function gatesOf(program: Program, loop: Node, lease: string, extras: Extras): SourceEdit[] | undefined {
  const body = loop.list('body');
  if (!body.every(standsAlone)) return undefined;
  const unit = indentOf(body[0] ?? loop).slice(indentOf(loop).length) || '\t';
  const skipIf = (test: string, statement: Node): SourceEdit[] | undefined =>
    standsAlone(statement) ? [insertBefore(statement, [`if ${test} {`, `${unit}continue`, '}'], extras)] : undefined;
  const skipTick = (statement: Node): SourceEdit[] | undefined => skipIf(`${lease}.Lost()`, statement);
  /** Blocking is safe only if the end of `context` is what stops the loop. */
  const waitUnless = (context: Node | undefined, statement: Node): SourceEdit[] | undefined => {
    const isVisible = context
      ?.find('identifier')
      .every((name) => lookupLocal(name.text, statement) === lookupLocal(name.text, name));
    return context && isVisible ? skipIf(`!${lease}.Wait(${context.text})`, statement) : undefined;
  };

  const stopsOf = (select: Node): Node[] => select.children.filter((clause) => isStop(program, clause, loop));
  const othersOf = (select: Node): Node[] => select.children.filter((clause) => !stopsOf(select).includes(clause));
  /** The one context that a statement checks before it lets the loop go on. */
  const contextOf = (statement: Node): Node | undefined => {
    const [stop, ...more] = statement.is('select_statement') ? stopsOf(statement) : [];
    const asked = stop ? channelOf(stop) : comparedToNil(statement.get('condition'), '!=');
    const leaves = stop
      ? more.length === 0
      : statement.list('consequence').at(-1)?.is('return_statement', 'break_statement');
    return asked && leaves ? contextAsked(program, asked, stop ? 'Done' : 'Err') : undefined;
  };
  const isTick = (clause: Node): boolean => awaitedBy(program, clause) === 'tick';
  const isIdle = (statement: Node): boolean =>
    statement.is('select_statement')
      ? othersOf(statement).every((clause) => !clause.get('statement') && awaitedBy(program, clause) !== 'value') ||
        othersOf(statement).every((clause) => !clause.get('statement') && clause.is('default_case'))
      : isPause(program, statement) || contextOf(statement) !== undefined;
  const sleeps = (statement: Node): boolean =>
    isPause(program, statement) || (statement.is('select_statement') && othersOf(statement).every(isTick));

  const inCases = (select: Node): SourceEdit[] | undefined => {
    const gates = othersOf(select).map((clause) => {
      const first = clause.get('statement');
      if (!first) return select.next ? undefined : [];
      return isTick(clause) && !select.next ? skipTick(first) : waitUnless(contextOf(select), first);
    });
    return gates.every((gate) => gate !== undefined) ? gates.flat() : undefined;
  };

  const work = body.find((statement) => !isIdle(statement));
  if (!work) return [];
  const header = headerOf(program, loop);
  const before = body.slice(0, work.index);
  if (work.is('select_statement') && stopsOf(work).length > 0) return inCases(work);
  const waiting = body
    .slice(work.index)
    .find((statement) => statement.is('select_statement') || isPause(program, statement));
  const isLast = waiting === undefined || (!waiting.next && isIdle(waiting));
  if (isLast && (header === 'ticks' || before.some(sleeps))) return skipTick(work);
  if (!waiting)
    return waitUnless(typeof header === 'object' ? header.context : before.map(contextOf).find(Boolean), work);

  // The work comes first and the wait last, so the work goes into a block.
  // Work that is skipped would not reset a timer, and without a wait the loop would spin.
  const mayStall = (clause: Node): boolean => clause.is('default_case') || awaitedBy(program, clause) === 'timer';
  if (waiting.is('select_statement') && othersOf(waiting).some(mayStall)) return undefined;
  const wrapped = body.slice(work.index, waiting.index);
  const escapes = wrapped
    .flatMap((statement) => [statement, ...statement.find('var_spec')].flatMap((node) => sidesOf(node)?.targets ?? []))
    .some(
      (name) =>
        name.is('identifier') &&
        name.within(loop) &&
        referencesTo(program, name).some((use) => use.start >= waiting.start),
    );
  const later = isLast ? [] : waiting.is('select_statement') && !waiting.next ? inCases(waiting) : undefined;
  const last = wrapped.at(-1);
  if (escapes || !later || !last || wrapped.some((statement) => statement.is('labeled_statement'))) return undefined;
  const range = { start: lineStart(loop.file, leadingStart(work)), end: nextLineStart(loop.file, last.end - 1) };
  return [
    insertBefore(work, [`if !${lease}.Lost() {`], extras),
    ...indent(loop, range, unit, []),
    insertAt(loop, range.end, `${indentOf(work)}}\n`),
    ...later,
  ];
}

function unpaused(at: Node): Obstacle {
  return new Obstacle(
    at,
    'this loop cannot be made to pause while its lock is lost; only argus.OnLost would be told',
    'Skip its work while the lease is Lost, or run it under argus.Lead.',
  );
}

/** Makes each loop learn of a lost lock, or says why it cannot. */
export function watch(
  program: Program,
  tenure: Tenure,
  leaseIn: (reign: Reign) => Spelt | undefined,
): { edits: SourceEdit[]; caveats: Obstacle[] } {
  const edits: SourceEdit[] = [];
  const caveats = tenure.reigns.length > 0 ? [] : tenure.loopsBelow.map(unpaused);
  for (const reign of tenure.reigns) {
    const { loop, renewals, taken } = reign;
    if (renewals.length > 0) {
      caveats.push(...whyNotAsking(reign));
      continue;
    }
    const lease = leaseIn(reign);
    const gates = lease && gatesOf(program, loop, lease.text, lease.extras);
    const works = workIn(program, { steps: new Set([...tenure.steps].filter((step) => step.within(loop))) }).length > 0;
    // A loop that stops asking once it leads may only keep a flag for work that is done elsewhere.
    const onlyElects = runsIn(taken, loop) && (tenure.setsField || !works);
    if (gates && !onlyElects) edits.push(...gates);
    else caveats.push(unpaused(loop));
  }
  return { edits, caveats };
}
