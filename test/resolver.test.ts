import { expect, test } from 'vitest';
import { modelOf } from './support/model.ts';

const { effectOf, isInert } = await import('../src/resolve/effects.ts');
const { lifeOf } = await import('../src/locks/connection.ts');

const IMPORTS = `import (
"context"
"database/sql"
"log/slog"
pg "github.com/jackc/pgx/v5"
"github.com/jackc/pgx/v5/pgxpool"
"github.com/jmoiron/sqlx"
"github.com/uptrace/bun"
"gorm.io/gorm"
)\n`;

// Each body ends with the call that is asked about.
test.for([
  ['h *sql.DB', 'h.Close()', 'close pool'],
  ['h *sql.Conn', 'h.Close()', 'release conn'],
  ['h *sqlx.Tx', 'h.Unsafe().Commit()', 'end tx'],
  ['h *sqlx.DB', 'sqlx.GetContext(nil, h, nil, "")', 'query pool'],
  ['h *sqlx.DB', 'h.NamedQuery("", nil)', 'query pool'],
  ['h bun.Tx', 'inner, _ := h.BeginTx(nil, nil)\ninner.Commit()', 'end tx'],
  ['h *bun.DB', 'h.WithQueryHook(nil).WithNamedArg("", 1).Exec("")', 'query pool'],
  ['', 'h, _ := pgxpool.New2(nil, "", pgxpool.Options{})\nh.AcquireFunc(nil, nil)', 'lend pool'],
  ['', 'h, _ := pg.Connect2(nil, "", pg.ConnectOptions2{})\nh.PgConn().Exec(nil, "")', 'query dedicated'],
  ['h *pgxpool.Conn', 'pg.BeginFunc(nil, h, nil)', 'transact conn'],
  ['h *gorm.DB', 'h.Begin().Set("", 1).Table("").Exec("")', 'query tx'],
  ['h *gorm.DB', 'gorm.G[any](h.Begin()).Exec(nil, "")', 'query tx'],
  ['h *gorm.DB', 'h.Begin().ConnPool.ExecContext(nil, "")', 'query tx'],
  ['h *sql.Tx', 'var e interface{ Commit() error } = h\ne.Commit()', 'end tx'],
  ['pool own', 'pool.Close()', 'none'],
  ['sql own', 'sql.Close()', 'none'],
])('(%s) %s is: %s', async ([parameter, body, want]) => {
  const { program, fn } = await modelOf(
    `${IMPORTS}type own struct{}\nfunc (own) Close() {}\nfunc f(${parameter}) {\n${body}\n}`,
  );
  const found = effectOf(program, fn('f').list('body').at(-1).children[0]);
  expect(found ? `${found.effect} ${found.handle.role}` : 'none').toBe(want);
});

test('a call is inert because of what it refers to, whatever it is called', async () => {
  const { program, fn } = await modelOf(`${IMPORTS}type own struct{}\nfunc (own) Info() {}
func f(ledger *slog.Logger, log own) {\nledger.With("").Info("")\nlog.Info()\n}`);
  expect(
    fn('f')
      .list('body')
      .map(({ children }) => isInert(program, children[0])),
  ).toEqual([true, false]);
});

test('a connection is followed through results, fields, maps and closures', async () => {
  const { program, calls } = await modelOf(`${IMPORTS}
type keeper struct{ byKey map[int]*sql.Conn }
func open(db *sql.DB) *sql.Conn { c, _ := db.Conn(nil); return c }
func (k *keeper) keep(db *sql.DB) { first := open(db); first.PingContext(nil); k.byKey[1] = first }
func (k *keeper) drop() func() { kept := k.byKey[1]; return func() { kept.Close() } }
func unrelated(db *sql.DB) { other, _ := db.Conn(nil); other.Close() }`);
  const life = lifeOf(program, effectOf(program, calls('first.Ping')[0]).subject);
  expect(life.sources.map(({ call }) => call.declaration.names[0])).toEqual(['open']);
  expect(life.calls('release').map(({ text }) => text)).toEqual(['kept.Close()']);
});
