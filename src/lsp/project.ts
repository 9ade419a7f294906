import { realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { View } from '../engine/describe.ts';
import { type Options, openSession, type Session, sessionUnder } from '../engine/session.ts';
import type { Overlay } from '../project/workspace.ts';
import type { Rule } from '../rules/rule.ts';

/** The options of `argus lsp`, which mean what they mean to `argus check`. */
export type Settings = Pick<Options, 'strict' | 'select' | 'ignore' | 'exclude' | 'baseline'>;

/** The code at one moment, unsaved buffers included. */
export interface Snapshot {
  readonly session: Session;
  readonly view: View;
}

/** One folder of the editor's workspace. The disk is scanned once, and each state of the buffers is laid over that scan. */
export class Project {
  private readonly realRoot: string;
  private disk: Promise<Session> | undefined;
  private latest: Promise<Snapshot> | undefined;

  constructor(
    /** As the editor spells it, which may be through a link. */
    readonly root: string,
    private readonly settings: Settings,
    private readonly rules: readonly Rule[],
    private readonly buffers: () => Overlay,
  ) {
    this.realRoot = realpathSync(root);
  }

  /** The path by which the engine knows one of the editor's files. */
  enginePath(editorPath: string): string {
    return join(this.realRoot, relative(this.root, editorPath));
  }

  editorPath(enginePath: string): string {
    return join(this.root, relative(this.realRoot, enginePath));
  }

  buffersChanged(): void {
    this.latest = undefined;
  }

  diskChanged(): void {
    this.disk = undefined;
    this.latest = undefined;
  }

  /** Rejects with a UserError where `argus check` would, as on a bad config. */
  snapshot(): Promise<Snapshot> {
    this.latest ??= this.analyseBuffers();
    return this.latest;
  }

  /** Whether nothing has changed since this snapshot was asked for. */
  isCurrent(snapshot: Promise<Snapshot>): boolean {
    return snapshot === this.latest;
  }

  private async analyseBuffers(): Promise<Snapshot> {
    const overlay = new Map([...this.buffers()].map(([path, text]) => [this.enginePath(path), text]));
    this.disk ??= openSession({ ...this.settings, cwd: this.realRoot }, this.rules);
    const session = await sessionUnder(await this.disk, overlay);
    return { session, view: new View(session, session.analysis) };
  }
}
