import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Connection, Diagnostic } from 'vscode-languageserver';
import type { TextDocument } from 'vscode-languageserver-textdocument';
import { isInside } from '../project/workspace.ts';
import type { Rule } from '../rules/rule.ts';
import { cached } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import { diagnosticsOf } from './diagnostics.ts';
import { Documents } from './documents.ts';
import { Project, type Settings } from './project.ts';

export function complaintAbout(error: unknown): string {
  if (error instanceof UserError) return `argus: ${error.message}`;
  return `argus: this is a bug; please report it.\n${error instanceof Error ? error.stack : error}`;
}

/** A project, and what the editor has been told of it. */
export class Folder {
  readonly project: Project;
  readonly documents: Documents;
  /** The diagnostics that the editor has, as JSON, by URI. */
  private readonly published = new Map<string, string>();
  private complaint: string | undefined;
  private timer: NodeJS.Timeout | undefined;
  /** Counts changes, so that an analysis which one has overtaken is not published. */
  private changes = 0;

  constructor(
    root: string,
    private readonly folders: Folders,
  ) {
    const { open, settings, rules } = folders;
    const buffers = (): Map<string, string> =>
      new Map([...open].filter(([path]) => isInside(root, path)).map(([path, buffer]) => [path, buffer.getText()]));
    this.project = new Project(root, settings, rules, buffers);
    this.documents = new Documents(this.project, open);
  }

  /** Analyses again once the messages that are waiting have been read, so that a burst of them costs one run. */
  changed(where: 'buffers' | 'disk'): void {
    if (where === 'disk') this.project.diskChanged();
    else this.project.buffersChanged();
    clearTimeout(this.timer);
    const change = ++this.changes;
    this.timer = setTimeout(() => void this.refresh(change), 1);
  }

  close(): void {
    clearTimeout(this.timer);
    this.changes++;
    this.publish(new Map());
  }

  private async refresh(change: number): Promise<void> {
    try {
      const { view } = await this.project.snapshot();
      if (change !== this.changes) return;
      this.publish(diagnosticsOf(view, this.documents));
      this.complaint = undefined;
    } catch (error) {
      if (change !== this.changes) return;
      this.publish(new Map());
      const complaint = complaintAbout(error);
      if (complaint !== this.complaint) this.folders.warn(complaint);
      this.complaint = complaint;
    }
  }

  private publish(byUri: ReadonlyMap<string, Diagnostic[]>): void {
    const versions = new Map([...this.folders.open.values()].map(({ uri, version }) => [uri, version]));
    for (const uri of new Set([...this.published.keys(), ...byUri.keys()])) {
      const params = { uri, version: versions.get(uri), diagnostics: byUri.get(uri) ?? [] };
      const json = JSON.stringify(params);
      if (json !== this.published.get(uri)) void this.folders.connection.sendDiagnostics(params);
      if (byUri.has(uri)) this.published.set(uri, json);
      else this.published.delete(uri);
    }
  }
}

/** The folders that are analysed: those of the editor's workspace or, if it has none, those of the open files. */
export class Folders {
  /** The folders of the editor's workspace. */
  readonly roots = new Set<string>();
  /** The open Go buffers, by path. */
  readonly open = new Map<string, TextDocument>();
  private readonly active = new Map<string, Folder>();

  constructor(
    readonly connection: Connection,
    readonly settings: Settings,
    readonly rules: readonly Rule[],
    readonly warn: (message: string) => void,
  ) {}

  all(): Folder[] {
    return [...this.active.values()];
  }

  containing(path: string): Folder | undefined {
    return this.all().find(({ project }) => isInside(project.root, path));
  }

  /** Starts on each folder that now has an open Go file, and lets go of those that have left the workspace. */
  update(): void {
    const paths = [...this.open.keys()];
    const roots = [...(this.roots.size > 0 ? this.roots : paths.map(dirname))].filter((root) => existsSync(root));
    const outermost = roots.filter((root) => !roots.some((other) => other !== root && isInside(other, root)));
    for (const [root, folder] of this.active) {
      if (outermost.includes(root)) continue;
      folder.close();
      this.active.delete(root);
    }
    for (const root of outermost.filter((each) => paths.some((path) => isInside(each, path))))
      cached(this.active, root, () => {
        const folder = new Folder(root, this);
        folder.changed('disk');
        return folder;
      });
  }
}
