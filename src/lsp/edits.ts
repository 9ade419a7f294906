import {
  CreateFile,
  DeleteFile,
  Range,
  TextDocumentEdit,
  type TextEdit,
  type WorkspaceEdit,
} from 'vscode-languageserver';
import type { FileChange } from '../rewrite/compose.ts';
import { hunksOf } from '../text/diff.ts';
import { Lines } from '../text/lines.ts';
import type { Documents } from './documents.ts';

/** Only the lines that differ are replaced, so that the cursor, marks and folds elsewhere stay. */
function textEdits(path: string, before: string, after: string, documents: Documents): TextEdit[] {
  const file = { path, text: before };
  const lines = new Lines(before);
  return hunksOf(before, after, 0).map((hunk) => {
    const removed = hunk.lines.filter(({ mark }) => mark !== '+');
    const added = hunk.lines.filter(({ mark }) => mark !== '-');
    const range = { start: lines.start(hunk.oldStart), end: lines.start(hunk.oldStart + removed.length) };
    // The first line starts after the byte order mark, which therefore stays where it is.
    const newText = added.map(({ text }) => text).join('');
    return { range: documents.range(file, range), newText: newText.replace(/^\ufeff/, '') };
  });
}

/** An edit of an open buffer names its version, so the editor refuses it if the user has typed since. */
export function workspaceEdit(changes: readonly FileChange[], documents: Documents): WorkspaceEdit {
  return {
    documentChanges: changes.flatMap(({ path, before, after }): NonNullable<WorkspaceEdit['documentChanges']> => {
      const uri = documents.uri(path);
      if (typeof after !== 'string') return [DeleteFile.create(uri)];
      if (before === undefined) {
        // The range takes in the one line of an empty buffer, which Neovim would otherwise keep at the end.
        const whole = { range: Range.create(0, 0, 1, 0), newText: after };
        return [CreateFile.create(uri), TextDocumentEdit.create({ uri, version: null }, [whole])];
      }
      const version = documents.buffer(path)?.version ?? null;
      return [TextDocumentEdit.create({ uri, version }, textEdits(path, before, after, documents))];
    }),
  };
}
