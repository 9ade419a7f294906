// Programs whose verdict must not depend on names, files or distance. `$name` is an identifier that the
// test chooses. `$name~(…)` is a call that may go through a chain of functions which only pass it on, and
// `…` a place for calls of a function that does nothing. Each string is one top-level declaration.

const LOCK = '"SELECT pg_advisory_lock($1)"';
const UNLOCK = '"SELECT pg_advisory_unlock($1)"';
const HALVES = [
  `func $take($db *sql.DB, $id int64) error {\n_, $err := $db.Exec(${LOCK}, $id)\nreturn $err\n}`,
  `func $free($db *sql.DB, $id int64) {\n$db.Exec(${UNLOCK}, $id)\n}`,
];
const locked = (name, key, work) =>
  `func ${name}($db *sql.DB) error {\nif _, $err := $db.Exec(${LOCK}, ${key}); $err != nil {\nreturn $err\n}\ndefer $db.Exec(${UNLOCK}, ${key})\n…\n${work}\nreturn nil\n}`;
const STORE = [
  'type $store struct{ $handle *sql.DB }',
  'func ($s $store) $write() {\n$s.$handle.Exec("INSERT INTO t VALUES (1)")\n}',
];

export const SCENARIOS = {
  paired: {
    want: ['session-lock safe'],
    code: [
      ...HALVES,
      'func $run($db *sql.DB, $id int64) error {\nif $err := $take~($db, $id); $err != nil {\nreturn $err\n}\ndefer $free~($db, $id)\n…\nreturn nil\n}',
    ],
  },
  forgotten: {
    want: ['session-lock unsafe'],
    code: [
      ...HALVES,
      'func $run($db *sql.DB, $id int64, $skip bool) {\nif $take~($db, $id) != nil || $skip {\nreturn\n}\n…\n$free~($db, $id)\n}',
    ],
  },
  unheld: {
    want: ['session-lock unsafe'],
    code: [...HALVES, 'func $run($db *sql.DB, $id int64) {\n$take~($db, $id)\ndefer $free~($db, $id)\n…\n}'],
  },
  reentered: {
    want: ['session-lock manual', 'session-lock manual'],
    code: ['const $key = KEY', locked('$inner', '$key', ''), locked('$outer', '$key', '$inner~($db)')],
  },
  nested: {
    want: ['session-lock safe', 'session-lock safe'],
    code: [
      'const $key = KEY',
      'const $other = -KEY',
      locked('$inner', '$other', ''),
      locked('$outer', '$key', '$inner~($db)'),
    ],
  },
  closes: {
    want: ['session-lock safe'],
    code: ['const $key = KEY', 'func $stop($db *sql.DB) {\n$db.Close()\n}', locked('$run', '$key', '$stop~($db)')],
  },
  sessionstate: {
    want: ['session-lock unsafe'],
    code: [
      'const $key = KEY',
      'func $choose($db *sql.DB) {\n$db.Exec("SET search_path TO acme")\n}',
      locked('$migrate', '$key', ''),
      'func $run($db *sql.DB) {\n$choose~($db)\n…\n$migrate~($db)\n}',
    ],
  },
  aftercommit: {
    want: ['session-lock unsafe'],
    code: [
      ...STORE,
      'func $finish($tx *sql.Tx) error {\nreturn $tx.Commit()\n}',
      `func $run($db *sql.DB, $s $store, $id int64) {\n$tx, _ := $db.Begin()\n$tx.Exec(${LOCK}, $id)\ndefer $tx.Exec(${UNLOCK}, $id)\n…\n$finish~($tx)\n$s.$write()\n}`,
    ],
  },
  poolofone: {
    want: [],
    code: [
      'const $key = KEY',
      'func $limit($db *sql.DB) {\n$db.SetMaxOpenConns(1)\n}',
      locked('$migrate', '$key', ''),
      'func $run($dsn string) {\n$db, _ := sql.Open("postgres", $dsn)\n$limit~($db)\n…\n$migrate~($db)\n}',
    ],
  },
  leaked: {
    want: ['leaked-lock safe'],
    code: [
      ...STORE,
      'func $giveBack($conn *sql.Conn) {\n$conn.Close()\n}',
      `func $run($ctx context.Context, $db *sql.DB, $s $store, $id int64) {\n$conn, _ := $db.Conn($ctx)\ndefer $giveBack~($conn)\n$conn.ExecContext($ctx, ${LOCK}, $id)\n…\n$s.$write()\n}`,
    ],
  },
  sound: {
    want: [],
    code: [
      `func $free($ctx context.Context, $conn *sql.Conn, $id int64) {\n$conn.ExecContext($ctx, ${UNLOCK}, $id)\n}`,
      `func $take($ctx context.Context, $conn *sql.Conn, $id int64) {\n$conn.ExecContext($ctx, ${LOCK}, $id)\n}`,
      'func $run($ctx context.Context, $db *sql.DB, $id int64) {\n$conn, _ := $db.Conn($ctx)\ndefer $conn.Close()\n$take~($ctx, $conn, $id)\ndefer $free~($ctx, $conn, $id)\n…\n}',
    ],
  },
  throughinterface: {
    want: ['lock-outside-transaction manual'],
    code: [
      'type $execer interface {\nExec(string, ...any) (sql.Result, error)\n}',
      'func $guard($h $execer, $id int64) {\n$h.Exec("SELECT pg_advisory_xact_lock($1)", $id)\n}',
      'func $run($db *sql.DB, $id int64) {\n$guard~($db, $id)\n…\n$db.Exec("UPDATE t SET n = 1")\n}',
    ],
  },
};
