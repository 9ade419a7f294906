import { expect, test } from 'vitest';
import { modelOf } from './support/model.ts';

const { approachTo, callersOf, descentFrom } = await import('../src/flow/calls.ts');
const { solve } = await import('../src/flow/solver.ts');

/** Runs a machine in which `take()` may succeed and `free()` lets go, and lists the modes in which `run` can end. */
async function endings(source) {
  const { program, fn, calls } = await modelOf(`import (\n"errors"\n"os"\n)\n\n${source}`);
  const events = [...calls('take('), ...calls('free(')];
  const machine = {
    approach: approachTo(program, events),
    events: new Set(events),
    react: (call, { mode }) =>
      call.text.startsWith('take')
        ? [
            { mode: 'held', reply: 'yes' },
            { mode: 'failed', reply: 'failed' },
          ]
        : [{ mode: mode === 'held' ? 'freed' : 'stray' }],
  };
  const { exits, unknown } = solve(program, machine, { fn: fn('run') }, 'start');
  return [...new Set(exits.map(({ mode }) => mode)), ...(unknown ? ['unknown'] : [])].sort().join(' ');
}

test.for([
  [
    'an error is followed to its test',
    'func run() {\nif err := take(); err != nil { return }\nfree()\n}',
    'failed freed',
  ],
  ['an error that is not tested', 'func run() {\ntake()\nfree()\n}', 'freed stray'],
  [
    'an error that is overwritten',
    'func run() {\nerr := take()\nerr = other()\nif err != nil { return }\nfree()\n}',
    'failed freed held stray',
  ],
  [
    'a shadowed error is another variable',
    'func run() {\nerr := take()\n{ err := other(); _ = err }\nif err != nil { return }\nfree()\n}',
    'failed freed',
  ],
  ['a flag', 'func run() {\nmine := false\nif take() == nil { mine = true }\nif mine { free() }\n}', 'failed freed'],
  [
    'one condition twice',
    'func run(on bool) {\nif on && take() != nil { return }\nif on { free() }\n}',
    'failed freed start',
  ],
  [
    'a condition that changes between',
    'func run(on bool) {\nif on && take() != nil { return }\non = other()\nif on { free() }\n}',
    'failed freed held start stray',
  ],
  [
    'cases of a switch exclude each other',
    'func run(s string) {\nswitch s { case "a": case "b": if take() != nil { return }\ndefault: return }\nif s == "b" { free() }\n}',
    'failed freed start',
  ],
  ['deferred calls run last to first', 'func run() {\ndefer free()\ndefer take()\n}', 'freed stray'],
  [
    'a deferred closure sees later values',
    'func run() {\nvar mine bool\ndefer func() { if mine { free() } }()\nmine = take() == nil\n}',
    'failed freed',
  ],
  [
    'a wrapper passes its error on',
    'func lock() error {\nif take() != nil { return errors.New("no") }\nreturn nil\n}\nfunc run() {\nif lock() == nil { free() }\n}',
    'failed freed',
  ],
  [
    'a returned closure',
    'func lock() func() {\nif take() != nil { return func() {} }\nreturn func() { free() }\n}\nfunc run() {\ndone := lock()\ndone()\n}',
    'failed freed',
  ],
  [
    'a callback',
    'func twice(f func()) { f(); f() }\nfunc run() {\nif take() == nil { twice(func() { free() }) }\n}',
    'failed stray',
  ],
  ['a loop', 'func run() {\nfor take() != nil {}\nfree()\n}', 'freed'],
  ['the end of the process', 'func run() {\nif take() != nil { os.Exit(1) }\nfree()\n}', 'freed'],
  ['recursion is unknown', 'func run() {\nif take() != nil { run() }\n}', 'failed held unknown'],
])('%s', async ([, source, want]) => {
  expect(await endings(source)).toBe(want);
});

test('a hundred independent branches stay within the limit on steps', async () => {
  const branches = Array.from({ length: 100 }, (_, i) => `if o.f${i} { other() }`).join('\n');
  expect(await endings(`func run(o T) {\nif take() != nil { return }\n${branches}\nfree()\n}`)).toBe('failed freed');
});

test('the call graph follows interfaces, fields and goroutines, and says what it cannot see', async () => {
  const { program, fn, calls } = await modelOf(`
type job interface{ Run() }
type a struct{}
type b struct{}
func (a) Run() { target() }
func (b) Run() {}
type holder struct{ hook func() }
func viaA() { var j job = a{}; j.Run() }
func viaB() { var j job = b{}; j.Run() }
func viaAny(j job) { j.Run() }
func viaField() { h := holder{hook: viaA}; h.hook() }
func spawns() { go viaA() }
func main() { viaField() }`);
  const leads = [...approachTo(program, calls('target(')).calls].map(
    ([call, { isCertain, isDetached }]) =>
      `${call.declaration.names[0]}${isCertain ? '' : '?'}${isDetached ? ' go' : ''}`,
  );
  expect(leads.sort()).toEqual(['Run', 'main', 'spawns go', 'viaA', 'viaAny?', 'viaField']);
  expect(['viaField', 'spawns'].map((name) => callersOf(program, fn(name)).isComplete)).toEqual([true, false]);
  const below = (name) => descentFrom(program, fn(name).find('call_expression'));
  expect(below('main').calls.map(({ text }) => text)).toEqual(['viaField()', 'h.hook()', 'j.Run()', 'target()']);
  expect([below('main').unknown, below('viaAny').unknown?.text]).toEqual([undefined, 'j.Run()']);
});
