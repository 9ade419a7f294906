import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { Range as EditorRange } from 'vscode-languageserver';
import { TextDocument } from 'vscode-languageserver-textdocument';
import type { GoFile } from '../go/file.ts';
import { cached } from '../text/collections.ts';
import type { Range } from '../text/edits.ts';
import type { Project } from './project.ts';

/** The path of a document, unless it is no file of this machine. */
export function pathOf(uri: string): string | undefined {
  try {
    return resolve(fileURLToPath(uri));
  } catch {
    return undefined;
  }
}

/** Translates between the engine's paths and offsets and the editor's URIs and UTF-16 positions. */
export class Documents {
  private readonly indexed = new WeakMap<object, TextDocument>();

  constructor(
    private readonly project: Project,
    /** The open buffers, by the editor's paths. */
    private readonly open: ReadonlyMap<string, TextDocument>,
  ) {}

  buffer(path: string): TextDocument | undefined {
    return this.open.get(this.project.editorPath(path));
  }

  uri(path: string): string {
    return this.buffer(path)?.uri ?? pathToFileURL(this.project.editorPath(path)).href;
  }

  range(file: Pick<GoFile, 'path' | 'text'>, { start, end }: Range): EditorRange {
    // An editor drops the byte order mark of a file that it reads, and counts columns without it.
    const dropped = Number(file.text.startsWith('\ufeff') && !this.buffer(file.path));
    const text = cached(this.indexed, file, () => TextDocument.create('', 'go', 0, file.text.slice(dropped)));
    return { start: text.positionAt(start - dropped), end: text.positionAt(end - dropped) };
  }
}
