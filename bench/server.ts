import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOME } from './inputs.ts';
import { ENV } from './measure.ts';

const { Editor } = await import(resolve('test/support/editor.ts'));

export interface Memory {
  readonly edits: number;
  readonly heapUsed: number;
  readonly rss: number;
}

const REPORT = join(HOME, 'memory.json');
const PROBE = `import fs from 'node:fs';
process.on('SIGUSR2', () => {
  gc();
  fs.writeFileSync(process.env.REPORT + '.new', JSON.stringify(process.memoryUsage()));
  fs.renameSync(process.env.REPORT + '.new', process.env.REPORT);
});`;

/**
 * Types in the body of a function that locks, and waits for the diagnostics of each version.
 * Memory is read after a collection, five times along the way.
 */
export async function typeInto(
  cli: string,
  root: string,
  file: string,
  edits: number,
): Promise<{ first: number; times: number[]; memory: Memory[] }> {
  const command = ['--expose-gc', '--import', `data:text/javascript,${encodeURIComponent(PROBE)}`, cli, 'lsp'];
  let start = performance.now();
  const editor = await Editor.start(root, command, { env: { ...ENV, REPORT } });
  const answered = async (): Promise<number> => {
    const { version } = editor.buffers.get(file);
    await editor.until(() => editor.diagnostics.get(file)?.version === version || editor.messages.length > 0);
    if (editor.messages.length > 0) throw new Error(editor.messages[0]);
    return performance.now() - start;
  };
  await editor.open(file);
  const first = await answered();

  const [times, memory]: [number[], Memory[]] = [[], []];
  let typed = 's.work(ctx, id)';
  for (let edit = 1; edit <= edits; edit++) {
    // No two versions are alike, so a cache that is keyed by text would show as growth.
    const next = `s.work(ctx, id+${edit})`;
    start = performance.now();
    await editor.replace(file, typed, next);
    times.push(await answered());
    typed = next;
    if (edit % (edits / 5) !== 0) continue;
    rmSync(REPORT, { force: true });
    editor.server.kill('SIGUSR2');
    while (!existsSync(REPORT)) await sleep(10);
    memory.push({ edits: edit, ...JSON.parse(readFileSync(REPORT, 'utf8')) });
  }
  await editor.stop();
  return { first, times, memory };
}
