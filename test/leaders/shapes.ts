import { DRIVERS, importBlock } from '../support/drivers.ts';

/* Leaders as people write them. Each has `Run(ctx, pool, work)`, and calls `work` on each tick on which it leads. */

const spell = (driver) => {
  const sql = (name) => `"SELECT pg_${name}(${driver.mark(1)})"`;
  return {
    lock: (on) => `if ${driver.execErr(on, sql('advisory_lock'), ['key'])}; err != nil {\nreturn err\n}`,
    tryInto: (into) => driver.scan('pool', sql('try_advisory_lock'), ['key'], into),
    // By the time of the unlock ctx has ended, which on a pool loses the unlock.
    unlock: (on) => `${driver.discard} = ${driver.exec(on, sql('advisory_unlock'), ['key'])}`,
  };
};

const ticking = (body) =>
  `tick := time.NewTicker(50 * time.Millisecond)\ndefer tick.Stop()\nfor {\nselect {\ncase <-ctx.Done():\nreturn nil\ncase <-tick.C:\n${body}\n}\n}`;

const run = (driver, body) => `func Run(ctx context.Context, pool ${driver.pool}, work func()) error {\n${body}\n}`;

const SHAPES = {
  /** Asks on each tick, through functions of its own. */
  elector: (driver, { tryInto, unlock }) => `
func leads(ctx context.Context, pool ${driver.pool}) bool {
var ok bool
err := ${tryInto('&ok')}
return err == nil && ok
}

func resign(ctx context.Context, pool ${driver.pool}) {
${unlock('pool')}
}

${run(driver, `defer resign(ctx, pool)\n${ticking('if leads(ctx, pool) {\nwork()\n}')}`)}`,

  /** Asks until it leads, and never again. */
  latch: (driver, { tryInto, unlock }) =>
    run(
      driver,
      `var leads bool\ndefer func() {\nif leads {\n${unlock('pool')}\n}\n}()\n${ticking(
        `if !leads {\nif err := ${tryInto('&leads')}; err != nil {\ncontinue\n}\n}\nif leads {\nwork()\n}`,
      )}`,
    ),

  /** Waits for the lock, and holds it until its context ends. */
  loop: (driver, { lock, unlock }) =>
    run(driver, `${lock('pool')}\ndefer func() {\n${unlock('pool')}\n}()\n${ticking('work()')}`),

  /** The same, on a connection that it never looks at again. */
  unwatched: (driver, { lock, unlock }) =>
    driver.acquire &&
    run(
      driver,
      `conn, err := pool.${driver.acquire}\nif err != nil {\nreturn err\n}\ndefer conn.${driver.release}\n${lock('conn')}
defer func() {\nctx := context.Background()\n${unlock('conn')}\n}()\n${ticking('work()')}`,
    ),

  /** Refuses to start beside another instance, and never unlocks. */
  guard: (driver, { tryInto }) => `
func alone(ctx context.Context, pool ${driver.pool}) bool {
var ok bool
err := ${tryInto('&ok')}
return err == nil && ok
}

func serve(ctx context.Context, work func()) error {
${ticking('work()')}
}

${run(driver, 'if !alone(ctx, pool) {\nreturn nil\n}\nreturn serve(ctx, work)')}`,
};

export const CASES = Object.entries(DRIVERS)
  .flatMap(([name, driver]) =>
    Object.entries(SHAPES).map(([shape, write]) => ({ driver: name, shape, code: write(driver, spell(driver)) })),
  )
  .filter(({ code }) => code)
  .map(({ driver, shape, code }, i) => {
    const key = 91000 + i;
    const imports = importBlock(['context', 'time', ...DRIVERS[driver].imports]);
    return { driver, shape, key, source: `package ${shape}\n\n${imports}\nconst key = ${key}\n\n${code}\n` };
  });

/** Runs one case. It prints "work" on each tick as leader, and obeys "stop" and "close" on its input. */
export function mainSource(module) {
  const drivers = [...new Set(CASES.map(({ driver }) => driver))];
  return `package main

import (
"bufio"
"context"
"fmt"
"os"

${drivers.map((driver) => `"${module}/internal/${driver}"`).join('\n')}
${CASES.map(({ driver, shape }) => `${driver}${shape} "${module}/internal/${driver}/${shape}"`).join('\n')}
)

func obey(stop, closePool func()) {
for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
map[string]func(){"stop": stop, "close": closePool}[lines.Text()]()
fmt.Println("obeyed", lines.Text())
}
os.Exit(0)
}

func main() {
ctx, stop := context.WithCancel(context.Background())
defer stop()
work := func() { fmt.Println("work") }
switch os.Args[1] {
${CASES.map(
  ({ driver, shape }) => `case "${driver}/${shape}":
pool, closePool := ${driver}.Open(os.Args[2], false)
go obey(stop, closePool)
fmt.Println("started")
fmt.Println("returned", ${driver}${shape}.Run(ctx, pool, work))`,
).join('\n')}
}
select {}
}
`;
}
