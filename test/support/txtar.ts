/** Go's txtar format: a comment, then files, each after a `-- name --` line. */
export function parseTxtar(text) {
  const [comment, ...rest] = text.split(/^-- (.+) --\n/m);
  return { comment, files: Object.fromEntries(rest.flatMap((part, i) => (i % 2 === 0 ? [[part, rest[i + 1]]] : []))) };
}

export function formatTxtar({ comment, files }) {
  return (
    comment +
    Object.entries(files)
      .map(([name, text]) => `-- ${name} --\n${text}`)
      .join('')
  );
}
