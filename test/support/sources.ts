/** A file of package `name` on database/sql with these declarations. */
export function goFile(name, ...declarations) {
  return `package ${name}\n\nimport (\n\t"database/sql"\n)\n\n${declarations.join('\n\n')}\n`;
}

/** A function with a session lock on a pool. A number as the key is a second finding. */
export function pooled(name, key = '$1') {
  const args = key === '$1' ? ', id' : '';
  return `func ${name}(db *sql.DB, id int64) {
	db.Exec("SELECT pg_advisory_lock(${key})"${args})
	defer db.Exec("SELECT pg_advisory_unlock(${key})"${args})
	println("${name}")
}`;
}

/** A function whose only fault is its number. */
export function numbered(name, key) {
  return `func ${name}(tx *sql.Tx) {\n\ttx.Exec("SELECT pg_advisory_xact_lock(${key})")\n}`;
}

export function places({ findings }) {
  return findings.map(({ file, line, kind }) => `${file}:${line} ${kind}`);
}
