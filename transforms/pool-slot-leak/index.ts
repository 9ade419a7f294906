import { isEntryPoint } from '../../src/flow/calls.ts';
import { evaluatedBy, jumpTarget } from '../../src/flow/graph.ts';
import { type Machine, solve } from '../../src/flow/solver.ts';
import type { Node } from '../../src/go/node.ts';
import { isLocal, lookupLocal } from '../../src/go/scope.ts';
import { enclosingFunction, enclosingLoop, selectionFrom } from '../../src/go/syntax.ts';
import { placeIn } from '../../src/locks/held.ts';
import { outcomesOf } from '../../src/locks/section.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { effectOf } from '../../src/resolve/effects.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { onlyValueOf } from '../../src/resolve/writes.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { insertBefore } from '../../src/rewrite/statements.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { cached } from '../../src/text/collections.ts';

/** `none`: the function has no connection, or has given it back or handed it on. The others say how its lock went. */
type Mode = 'none' | 'taken' | 'held' | 'busy' | 'failed';

interface SlotLeak {
  readonly site: LockSite;
  readonly conn: Node;
  /** The ways out on which a connection without the lock is dropped, and all the modes in which each is reached. */
  readonly drops: ReadonlyMap<Node, ReadonlySet<Mode>>;
}

function slotLeakOf(program: Program, site: LockSite): SlotLeak | undefined {
  const { root, role } = site.query.handle;
  const conn = site.fn.isTry && role === 'conn' && root.is('identifier') ? referentOf(program, root) : undefined;
  const acquire = conn && isLocal(conn) ? onlyValueOf(program, conn) : undefined;
  const { effect, subject } = (acquire?.is('call_expression') && effectOf(program, acquire)) || {};
  const fn = enclosingFunction(site.call);
  if (!conn || !acquire || !subject || effect !== 'acquire' || !fn || fn !== enclosingFunction(acquire))
    return undefined;
  // A pool that the function opens, like the process that main ends, does not outlive it.
  const pool = referentOf(program, subject);
  const opening = pool && isLocal(pool) ? onlyValueOf(program, pool) : undefined;
  const isClosed = pool && opening && readsOf(program, pool).some((read) => selectionFrom(read)?.name === 'Close');
  if (isEntryPoint(fn) || isClosed) return undefined;

  const partings = readsOf(program, conn).filter((read) => {
    const call = selectionFrom(read)?.node;
    return read !== root && !(call && effectOf(program, call)?.effect === 'query');
  });
  const loop = enclosingLoop(acquire);
  const ways = new Map<Node, Set<Mode>>();
  const leave = (at: Node, mode: Mode): void => void cached(ways, at, () => new Set()).add(mode);
  const machine: Machine<Mode> = {
    approach: { functions: new Set(), callees: new Map() },
    events: new Set([acquire, site.call]),
    react(call, { mode }) {
      if (call === acquire)
        return [
          { mode: 'taken', reply: 'yes' },
          { mode: 'none', reply: 'failed' },
        ];
      return outcomesOf<Mode>(site, 'held', 'busy').map((outcome) => ({
        ...outcome,
        mode: mode === 'none' ? mode : outcome.reply === 'failed' ? 'failed' : outcome.mode,
      }));
    },
    visit(step, mode) {
      if (step.is('continue_statement') && loop && jumpTarget(step) === loop) leave(step, mode);
      const code = step.is('defer_statement') ? [step] : evaluatedBy(step);
      return partings.some((read) => code.some((part) => read.within(part))) ? 'none' : mode;
    },
  };
  const { exits, unknown } = solve(program, machine, { fn }, 'none');
  for (const { at, mode } of exits) leave(at, mode);
  const drops = new Map([...ways].filter(([, modes]) => modes.has('busy') || modes.has('failed')));
  // If the answer cannot be followed, the holder's paths look like those of a caller that was refused.
  const isProved = [...drops.values()].some((modes) => modes.has('busy') && !modes.has('held'));
  return isProved && !unknown ? { site, conn, drops } : undefined;
}

export const poolSlotLeak: Rule<'pool-slot-leak', SlotLeak> = {
  kind: 'pool-slot-leak',
  title: 'Connection is not given back when the lock is busy',
  harm: 'Each try that finds the lock busy costs the pool one connection for good, until nothing can get one.',
  remedy: 'Give the connection back on every path that does not hold the lock.',

  check: ({ program, pairing }) =>
    [...pairing.spanOf.keys()].flatMap((site) => {
      const leak = slotLeakOf(program, site);
      const [exit] = [...(leak?.drops ?? [])].find(([, modes]) => modes.has('busy')) ?? [];
      if (!leak || !exit) return [];
      const message = `when ${site.fn.name} answers false, the connection is never given back to its pool (${placeIn(exit)})`;
      return [{ ...about(site), ...leak, severity: 'high', message }];
    }),

  fixes({ site, conn, drops }) {
    const recipe = 'Give the connection back on each path that does not hold the lock.';
    const method = site.query.handle.driver?.support.release?.method;
    const edits = [...drops].map(([exit, modes]) => {
      const isPlain =
        exit.is('return_statement', 'continue_statement') &&
        lookupLocal(conn.text, exit) === conn &&
        exit.find('identifier').every((name) => lookupLocal(name.text, name) !== conn);
      if (!method || !isPlain || modes.has('held') || modes.has('none'))
        refuse(
          exit,
          'a statement before this way out would not run on just the paths that drop the connection',
          recipe,
        );
      return insertBefore(exit, [`${method === 'Close' ? '_ = ' : ''}${conn.text}.${method}()`]);
    });
    return [{ title: 'Give the connection back', edits, caveats: [] }];
  },
};
