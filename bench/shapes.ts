/** Inputs that grow along one dimension, on which a careless analysis takes quadratic time or memory. */

export type Files = Record<string, string>;

const GO_MOD = 'module example.com/shape\n\ngo 1.25\n';
const HEAD = 'package jobs\n\nimport (\n\t"context"\n\t"database/sql"\n)\n';

function filesOf(count: number, file: (n: number) => Files): Files {
  return Object.assign({}, ...Array.from({ length: count }, (_, n) => file(n)));
}

const locked = (
  db: string,
): string => `	if _, err := ${db}.ExecContext(ctx, "SELECT pg_advisory_lock($1)", id); err != nil {
		return err
	}
	defer ${db}.ExecContext(ctx, "SELECT pg_advisory_unlock($1)", id)
`;

/** Types in one package that share a method name. A tenth of them lock, and call another through an interface. */
export function runMethods(count: number): Files {
  const jobs = filesOf(count, (n) => ({
    [`job${n}.go`]: `${HEAD}
type Job${n} struct {
	db   *sql.DB
	next Runner
}

func (j *Job${n}) Run(ctx context.Context, id int64) error {
${n % 10 === 0 ? locked('j.db') : ''}	if _, err := j.db.ExecContext(ctx, "UPDATE jobs SET step = ${n} WHERE id = $1", id); err != nil {
		return err
	}
	return j.next.Run(ctx, id)
}
`,
  }));
  const runner = 'type Runner interface {\n\tRun(ctx context.Context, id int64) error\n}\n';
  return { 'go.mod': GO_MOD, 'runner.go': `package jobs\n\nimport "context"\n\n${runner}`, ...jobs };
}

/** Types in one package that each lock in one method and unlock in another. */
export function lockPairs(count: number): Files {
  const pairs = filesOf(count, (n) => ({
    [`guard${n}.go`]: `${HEAD}
type Guard${n} struct {
	db  *sql.DB
	key int64
}

func (g *Guard${n}) Lock(ctx context.Context) error {
	_, err := g.db.ExecContext(ctx, "SELECT pg_advisory_lock($1)", g.key)
	return err
}

func (g *Guard${n}) Unlock(ctx context.Context) error {
	_, err := g.db.ExecContext(ctx, "SELECT pg_advisory_unlock($1)", g.key)
	return err
}

func Work${n}(ctx context.Context, g *Guard${n}) error {
	if err := g.Lock(ctx); err != nil {
		return err
	}
	defer g.Unlock(ctx)
	_, err := g.db.ExecContext(ctx, "UPDATE jobs SET step = ${n}")
	return err
}
`,
  }));
  return { 'go.mod': GO_MOD, ...pairs };
}

/** A go.work whose modules each have a lock. */
export function workModules(count: number): Files {
  const uses = Array.from({ length: count }, (_, n) => `\t./m${n}\n`).join('');
  const modules = filesOf(count, (n) => ({
    [`m${n}/go.mod`]: `module example.com/m${n}\n\ngo 1.25\n`,
    [`m${n}/jobs/run.go`]: `${HEAD}
func Run(ctx context.Context, db *sql.DB, id int64) error {
${locked('db')}	_, err := db.ExecContext(ctx, "UPDATE jobs SET step = ${n} WHERE id = $1", id)
	return err
}
`,
  }));
  return { 'go.work': `go 1.25\n\nuse (\n${uses})\n`, ...modules };
}

const EMPTY_MODULE = { 'go.mod': GO_MOD, 'doc.go': 'package jobs\n' };

/** One script of seed data that takes a lock first. */
export function largeScript(kilobytes: number): Files {
  const row = (n: number): string =>
    `INSERT INTO accounts (id, name, balance) VALUES (${1e6 + n}, 'account ${1e6 + n}', 100.00);\n`;
  const rows = Array.from({ length: Math.ceil((kilobytes * 1000) / row(0).length) }, (_, n) => row(n));
  return { ...EMPTY_MODULE, 'seed.sql': `SELECT pg_advisory_xact_lock(42);\n${rows.join('')}` };
}

/** Migrations that all take the same lock. */
export function migrations(count: number): Files {
  const scripts = filesOf(count, (n) => ({
    [`migrations/${1e4 + n}_step.sql`]: `SELECT pg_advisory_xact_lock(42);\nALTER TABLE jobs ADD COLUMN c${n} int;\n`,
  }));
  return { ...EMPTY_MODULE, ...scripts };
}
