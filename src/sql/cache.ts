const MAX_ENTRIES = 2000;
const MAX_CHARS = 2 * 1024 * 1024;

/** Remembers what `read` made of the latest texts. It starts afresh when full, so a long-lived process does not grow. */
export function recent<T>(read: (sql: string) => T): (sql: string) => T {
  const results = new Map<string, T>();
  let chars = 0;
  return (sql) => {
    if (results.has(sql)) return results.get(sql) as T;
    if (results.size >= MAX_ENTRIES || chars + sql.length > MAX_CHARS) {
      results.clear();
      chars = 0;
    }
    // A slice of a file's text would keep the whole file in memory.
    const copy = structuredClone(sql);
    const result = read(copy);
    results.set(copy, result);
    chars += sql.length;
    return result;
  };
}
