import type { GoFile } from '../go/file.ts';
import { append, cached } from '../text/collections.ts';

/** Indexing the words of some files costs about as much as searching them this many times. */
const SEARCHES_PER_INDEX = 200;
/** With fewer files than this, asking each is as quick as an index. */
const FILES_PER_INDEX = 40;

const indexes = new WeakMap<readonly GoFile[], { searches: number; files?: Map<string, GoFile[]> }>();

/** The files that may hold a word. A large package that is asked often is indexed, so that lookups do not grow with it. */
export function filesWith(files: readonly GoFile[], word: string): readonly GoFile[] {
  const index = cached(indexes, files, () => ({ searches: 0 }));
  if (files.length < FILES_PER_INDEX || ++index.searches <= SEARCHES_PER_INDEX) return files;
  if (!index.files) {
    index.files = new Map();
    for (const file of files) {
      for (const found of new Set(file.text.match(/[\w\u0080-\uffff]+/g))) append(index.files, found, file);
    }
  }
  return index.files.get(word) ?? [];
}
