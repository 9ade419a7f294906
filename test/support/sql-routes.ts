// Ways in which a lock function's name travels through Go code. Each is the body of a function
// with a pool `db`, a key `id` and a flag `wait`, with the `declarations` and `files` that it needs.

const LOCK = '"SELECT pg_advisory_lock($1)"';
const EMBEDDED = { 'lock.sql': 'SELECT pg_advisory_lock($1)\n' };
const chain = (n, last) =>
  Array.from(
    { length: n },
    (_, i) => `func f${i}(db *sql.DB, q string, args ...any) { ${i + 1 < n ? `f${i + 1}(db, q, args...)` : last} }`,
  ).join('\n');

/** Each takes a session lock on the pool. */
export const SENT = {
  'a literal': { body: `db.Exec(${LOCK}, id)` },
  'a strings.Builder': {
    body: `var b strings.Builder; b.Grow(64); b.WriteString("SELECT"); b.WriteByte(' '); b.WriteString("pg_advisory_lock("); b.WriteString("$1)"); db.Exec(b.String(), id)`,
  },
  'a builder with a branch': {
    body: `b := &strings.Builder{}; b.WriteString("SELECT "); if wait { b.WriteString("pg_advisory_lock") } else { b.WriteString("abs") }; b.WriteString("($1)"); db.Exec(b.String(), id)`,
  },
  'a builder that is reset': {
    body: `b := new(strings.Builder); b.WriteString(${LOCK}); db.Exec(b.String(), id); b.Reset(); b.WriteString("SELECT 1"); db.Exec(b.String())`,
  },
  Fprintf: { body: 'var b strings.Builder; fmt.Fprintf(&b, "SELECT pg_advisory_lock(%d)", id); db.Exec(b.String())' },
  'a bytes.Buffer': {
    body: `var b bytes.Buffer; b.Write([]byte("SELECT")); fmt.Fprintln(&b); io.WriteString(&b, "pg_advisory_lock($1)"); db.Exec(string(b.Bytes()), id)`,
  },
  NewBufferString: { body: `b := bytes.NewBufferString(${LOCK}); b.WriteString(";"); db.Exec(b.String(), id)` },
  Join: { body: 'db.Exec(strings.Join([]string{"SELECT", "pg_advisory_lock($1)"}, " "), id)' },
  'Join of an appended list': {
    body: `var all []string; if wait { all = append(all, "SET lock_timeout = 0") }; all = append(all, ${LOCK}); db.Exec(strings.Join(all, "; "), id)`,
  },
  Replace: { body: 'db.Exec(strings.Replace("SELECT pg_advisory_KIND($1)", "KIND", "lock", 1), id)' },
  ReplaceAll: { body: 'db.Exec(strings.ReplaceAll("SELECT pg_advisory_lock({key})", "{key}", fmt.Sprint(id)))' },
  'the replacement of ReplaceAll': { body: 'db.Exec(strings.ReplaceAll("SELECT F($1)", "F", "pg_advisory_lock"), id)' },
  'a name in two parts': { body: 'db.Exec("SELECT pg_advisory" + "_lock($1)", id)' },
  'a later turn of a loop': { body: `q := "SELECT $1"; for i := 0; i < 2; i++ { db.Exec(q, id); q = ${LOCK} }` },
  'ten helpers': { body: `f0(db, ${LOCK}, id)`, declarations: chain(10, 'db.Exec(q, args...)') },
  'a name given to a helper': {
    body: 'call(db, "pg_advisory_lock", id)',
    declarations: 'func call(db *sql.DB, name string, id int64) { db.Exec("SELECT "+name+"($1)", id) }',
  },
  'a name in a field': {
    body: 'l := locker{name: "pg_advisory_lock"}; db.Exec(fmt.Sprintf("SELECT %s($1)", l.name), id)',
    declarations: 'type locker struct{ name string }',
  },
  'a helper that is named like a logger': {
    body: `Errorf(db, ${LOCK}, id)`,
    declarations:
      'func Errorf(db *sql.DB, q string, id int64) { var b strings.Builder; b.WriteString(q); db.Exec(b.String(), id) }',
  },
  'an embedded string': { body: 'db.Exec(q, id)', declarations: '//go:embed lock.sql\nvar q string', files: EMBEDDED },
  'embedded bytes': {
    body: 'db.Exec(string(q), id)',
    declarations: 'var (\n\t//go:embed other.txt\n\tother string\n\t//go:embed "lock.sql"\n\tq []byte\n)',
    files: { 'lock.sql': '-- Takes the lock.\r\nSELECT pg_advisory_lock($1)\r\n', 'other.txt': '' },
  },
  'an embed.FS': {
    body: 'q, _ := files.ReadFile("sql/lock.sql"); db.Exec(string(q), id)',
    declarations: '//go:embed sql/*.sql\nvar files embed.FS',
    files: { 'sql/lock.sql': EMBEDDED['lock.sql'], 'sql/other.sql': 'SELECT 1' },
  },
  'a loop over an embed.FS': {
    body: 'all, _ := files.ReadDir("."); for _, each := range all { q, _ := files.ReadFile(each.Name()); db.Exec(string(q), id) }',
    declarations: '//go:embed *.sql\nvar files embed.FS',
    files: { ...EMBEDDED, 'other.sql': 'SELECT 1' },
  },
  'an embed.FS that is read by a helper': {
    body: 'db.Exec(load(files, "lock"), id)',
    declarations:
      '//go:embed sql\nvar files embed.FS\nfunc load(from fs.FS, name string) string { q, _ := fs.ReadFile(from, "sql/"+name+".sql"); return string(q) }',
    files: { 'sql/lock.sql': EMBEDDED['lock.sql'], 'sql/other.sql': 'SELECT 1' },
  },
};

/** None takes a lock. */
export const HARMLESS = {
  'a bound value': {
    body: `db.Query("SELECT pid FROM pg_stat_activity WHERE query = $1", ${LOCK})`,
    why: 'bound value',
  },
  'a value bound through a helper': {
    body: `f0(db, "SELECT $1", ${LOCK})`,
    declarations: chain(2, 'db.Exec(q, args...)'),
    why: 'bound value',
  },
  'a value bound through an interface': {
    body: `var e interface{ Exec(string, ...any) (sql.Result, error) } = db; e.Exec("SELECT $1", ${LOCK})`,
    why: 'bound value',
  },
  'a value of a prepared statement': { body: `s, _ := db.Prepare("SELECT $1"); s.Exec(${LOCK})`, why: 'bound value' },
  'an SQL string': { body: `db.Exec("SELECT 'pg_advisory_lock(1)'")`, why: 'without calling it' },
  'an SQL comment': {
    body: 'db.Exec(fmt.Sprintf("SELECT %d /* pg_advisory_lock(1) */", id))',
    why: 'without calling it',
  },
  'the body of a routine': {
    body: 'db.Exec("CREATE FUNCTION f() RETURNS void LANGUAGE sql AS $$ SELECT pg_advisory_xact_lock(1) $$")',
    why: "ends with its caller's transaction",
  },
  'an error': { body: 'panic(fmt.Errorf("pg_advisory_lock(%d): %w", id, io.EOF))', why: 'an error' },
  'the text of an error': {
    body: 'panic(failed{})',
    declarations: 'type failed struct{}\nfunc (failed) Error() string { return "pg_advisory_lock(1) failed" }',
    why: 'text of an error',
  },
  'a logger': { body: `l := log.Default(); l.Print(${LOCK})`, why: 'a log' },
  'a logger ten helpers down': {
    body: `f0(db, ${LOCK})`,
    declarations: chain(10, 'log.Printf(q, args...)'),
    why: 'a log',
  },
  'standard error': { body: `fmt.Fprintln(os.Stderr, ${LOCK})`, why: 'a log' },
  'a comparison': { body: `if os.Args[0] == ${LOCK} { return }`, why: 'compared' },
  prose: { body: 'make(chan string) <- "pg_advisory_lock failed"', why: 'not that of a call' },
  'prose that ends with it': { body: 'make(chan string) <- "cannot acquire pg_advisory_lock"', why: 'after "acquire"' },
  'a constant that nothing uses': { body: '', declarations: `const Lock = ${LOCK}`, why: 'no code at hand uses' },
};

/** Each may take a lock, in a way that is not followed. */
export const UNKNOWN = {
  'a channel': { body: `c := make(chan string, 1); c <- ${LOCK}; db.Exec(<-c, id)`, why: 'cannot be followed' },
  'a Replacer': {
    body: 'db.Exec(strings.NewReplacer("{{s}}", "").Replace("SELECT pg_advisory_lock{{s}}($1)"), id)',
    why: 'cannot be followed',
  },
  'a named result': {
    body: 'db.Exec(q(), id)',
    declarations: `func q() (text string) { text = ${LOCK}; return }`,
    why: 'cannot all be seen',
  },
  'a store through a pointer': {
    body: `var q string; p := &q; const lock = ${LOCK}; log.Print(lock); *p = lock; db.Exec(q, id)`,
    why: 'cannot all be seen',
  },
  'a constant that another build declares too': {
    body: 'db.Exec(q, id)',
    files: {
      'one.go': `//go:build !other\n\npackage a\n\nconst q = ${LOCK}\n`,
      'other.go': '//go:build other\n\npackage a\n\nconst q = "SELECT $1"\n',
    },
    why: 'cannot all be seen',
  },
  ToUpper: { body: `db.Exec(strings.ToUpper(${LOCK}), id)`, why: 'cannot be followed' },
  'a builder that a helper writes': {
    body: 'var b strings.Builder; write(&b); db.Exec(b.String(), id)',
    declarations: `func write(w io.Writer) { fmt.Fprintf(w, ${LOCK}) }`,
    why: 'cannot be followed',
  },
  'a fragment given to a method that is named like a logger': {
    body: 'var l interface{ Info(string) }; l.Info(", pg_advisory_lock($1)")',
    why: 'cannot be followed',
  },
  'a name with an unknown end': {
    body: 'db.Exec("SELECT pg_advisory_"+os.Args[1]+"($1)", id)',
    why: 'cannot be followed',
  },
  'a result for unseen callers': {
    body: '',
    declarations: `type Dialect struct{}\nfunc (Dialect) LockSQL() string { return ${LOCK} }`,
    why: 'callers that cannot be seen',
  },
  'a field that is never seen to be read': {
    body: `fmt.Sprint(struct{ Q string }{${LOCK}})`,
    why: 'no use of the string can be seen',
  },
  'a routine with a session lock': {
    body: 'db.Exec("CREATE FUNCTION f() RETURNS void LANGUAGE sql AS $$ SELECT pg_advisory_lock(1) $$")',
    why: 'routine f',
  },
  'an embed.FS that is handed on': {
    body: 'make(chan fs.FS) <- files',
    declarations: '//go:embed *.sql\nvar files embed.FS',
    files: { 'lock.sql': '\nSELECT pg_advisory_lock(1);' },
    why: 'lock.sql:2: pg_advisory_lock',
  },
};

const PACKAGES = ['bytes', 'embed', 'fmt', 'io', 'io/fs', 'log', 'os', 'strings'];

/** The files of a package in `dir` that holds a route. */
export function filesOf(dir, { body, declarations = '', files = {} }, name = 'a.go', packageName = 'a') {
  const code = `${declarations}\n\nfunc Run(db *sql.DB, id int64, wait bool) {\n\t${body}\n}\n`;
  const imports = PACKAGES.filter((path) => new RegExp(`\\b${path.split('/').at(-1)}\\.[A-Z]`).test(code)).map(
    (path) => `\t"${path}"\n`,
  );
  if (code.includes('go:embed') && !code.includes('embed.FS')) imports.push('\t_ "embed"\n');
  const all = {
    [name]: `package ${packageName}\n\nimport (\n\t"database/sql"\n${imports.join('')})\n\n${code}`,
    ...files,
  };
  return Object.fromEntries(Object.entries(all).map(([file, text]) => [`${dir}/${file}`, text]));
}
