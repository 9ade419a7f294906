import { basename } from 'node:path';
import {
  type ClientCapabilities,
  CodeActionKind,
  createConnection,
  DidChangeWatchedFilesNotification,
  FileChangeType,
  LSPErrorCodes,
  MessageType,
  ResponseError,
  ShowMessageNotification,
  TextDocumentSyncKind,
  TextDocuments,
} from 'vscode-languageserver/node';
import { TextDocument } from 'vscode-languageserver-textdocument';
import { CONFIG_FILE } from '../project/config.ts';
import type { Rule } from '../rules/rule.ts';
import { actionsAt, type Choice, changesFor, FIX_FILE, FIX_WORKSPACE } from './actions.ts';
import { pathOf } from './documents.ts';
import { workspaceEdit } from './edits.ts';
import { complaintAbout, type Folder, Folders } from './folders.ts';
import { hoverAt } from './hover.ts';
import type { Settings, Snapshot } from './project.ts';

/** The names of the files that a verdict can depend on, besides the baseline. */
const WATCHED = ['*.go', '*.sql', 'go.mod', 'go.work', '.gitignore', CONFIG_FILE];

/** Speaks the Language Server Protocol on standard input and output, until the editor ends it. */
export function serve(settings: Settings, rules: readonly Rule[], version: string): void {
  const connection = createConnection(process.stdin, process.stdout);
  const buffers = new TextDocuments(TextDocument);
  const warn = (message: string): void =>
    void connection.sendNotification(ShowMessageNotification.type, { type: MessageType.Warning, message });
  const folders = new Folders(connection, settings, rules, warn);
  let client: ClientCapabilities = {};
  const isWatching = (): boolean => client.workspace?.didChangeWatchedFiles?.dynamicRegistration === true;

  connection.onInitialize(({ capabilities, workspaceFolders, rootUri }) => {
    client = capabilities;
    for (const uri of workspaceFolders?.map((folder) => folder.uri) ?? [rootUri ?? '']) {
      const root = pathOf(uri);
      if (root) folders.roots.add(root);
    }
    return {
      serverInfo: { name: 'argus', version },
      capabilities: {
        textDocumentSync: { openClose: true, change: TextDocumentSyncKind.Incremental, save: true },
        codeActionProvider: {
          codeActionKinds: [CodeActionKind.QuickFix, FIX_FILE, FIX_WORKSPACE],
          resolveProvider: true,
        },
        hoverProvider: true,
        workspace: { workspaceFolders: { supported: true, changeNotifications: true } },
      },
    };
  });

  connection.onInitialized(() => {
    const names = [...WATCHED, ...(settings.baseline === undefined ? [] : [basename(settings.baseline)])];
    const watchers = names.map((name) => ({ globPattern: `**/${name}` }));
    if (isWatching())
      connection.client
        .register(DidChangeWatchedFilesNotification.type, { watchers })
        .catch(() => warn('argus: the editor would not watch files, so changes on disk may go unseen'));
    if (!client.workspace?.workspaceFolders) return;
    connection.workspace.onDidChangeWorkspaceFolders(({ added, removed }) => {
      for (const root of removed.flatMap(({ uri }) => pathOf(uri) ?? [])) folders.roots.delete(root);
      for (const root of added.flatMap(({ uri }) => pathOf(uri) ?? [])) folders.roots.add(root);
      folders.update();
    });
  });

  const diskChanged = (): void => {
    for (const folder of folders.all()) folder.changed('disk');
  };
  buffers.onDidChangeContent(({ document }) => {
    const path = pathOf(document.uri);
    if (!path?.endsWith('.go')) return;
    const isNew = !folders.open.has(path);
    folders.open.set(path, document);
    if (isNew) folders.update();
    folders.containing(path)?.changed('buffers');
  });
  /** Open files that have changed on disk. Their buffers hide that, so the scan waits until one is closed. */
  const changedBehindBuffer = new Set<string>();
  buffers.onDidClose(({ document }) => {
    const path = pathOf(document.uri) ?? '';
    if (!folders.open.delete(path)) return;
    folders.update();
    folders.containing(path)?.changed(changedBehindBuffer.delete(path) || !isWatching() ? 'disk' : 'buffers');
  });
  // Without a watcher, a save is the only sign that anything may have happened on disk.
  buffers.onDidSave(() => isWatching() || diskChanged());
  connection.onDidChangeWatchedFiles(({ changes }) => {
    for (const { uri, type } of changes) {
      const path = pathOf(uri) ?? '';
      if (type === FileChangeType.Changed && folders.open.has(path)) changedBehindBuffer.add(path);
      else diskChanged();
    }
  });

  /** Answers a request about an open buffer. Why a folder cannot be analysed has been shown already. */
  async function about<T>(
    uri: string,
    answer: (folder: Folder, snapshot: Snapshot, path: string) => T | Promise<T>,
  ): Promise<T | null> {
    const path = pathOf(uri) ?? '';
    const folder = folders.open.has(path) ? folders.containing(path) : undefined;
    const snapshot = await folder?.project.snapshot().catch(() => undefined);
    return folder && snapshot ? answer(folder, snapshot, folder.project.enginePath(path)) : null;
  }

  connection.onHover(({ textDocument: { uri }, position }) =>
    about(uri, ({ documents }, snapshot, path) =>
      hoverAt(snapshot, path, documents.buffer(path)?.offsetAt(position) ?? -1, documents),
    ),
  );

  connection.onCodeAction((params) =>
    about(params.textDocument.uri, ({ project, documents }, snapshot, path) =>
      actionsAt(snapshot, path, params, documents).map((action) => ({
        ...action,
        data: { root: project.root, choice: action.data },
      })),
    ),
  );

  connection.onCodeActionResolve(async (action) => {
    const folder = folders.containing(action.data?.root ?? '');
    if (!folder) return action;
    // A fix edits closed files too and is proved from others, so it never trusts that the editor told of every change.
    folder.changed('disk');
    const snapshot = folder.project.snapshot();
    try {
      const { changes, complaints } = await changesFor(await snapshot, action.data.choice as Choice);
      for (const complaint of complaints) warn(`argus: ${complaint}`);
      if (folder.project.isCurrent(snapshot)) return { ...action, edit: workspaceEdit(changes, folder.documents) };
    } catch (error) {
      return new ResponseError<void>(LSPErrorCodes.RequestFailed, complaintAbout(error));
    }
    return new ResponseError<void>(
      LSPErrorCodes.ContentModified,
      'argus: the code changed while the fix was worked out',
    );
  });

  buffers.listen(connection);
  connection.listen();
}
