// An editor for the tests and the benchmark: it starts `argus lsp`, keeps buffers, and applies edits to them.
import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { createMessageConnection } from 'vscode-languageserver/node';
import { TextDocument } from 'vscode-languageserver-textdocument';

const WATCHING = { workspace: { workspaceFolders: true, didChangeWatchedFiles: { dynamicRegistration: true } } };

export class Editor {
  buffers = new Map();
  diagnostics = new Map();
  messages = [];
  watched = [];
  #wake = () => {};

  /** `command` is Node's arguments. */
  static async start(root, command, { capabilities = WATCHING, hasWorkspace = true, env = process.env } = {}) {
    const editor = new Editor(root, spawn(process.execPath, command, { env, stdio: ['pipe', 'pipe', 'inherit'] }));
    const workspaceFolders = hasWorkspace ? [{ uri: editor.uri(''), name: 'root' }] : null;
    await editor.rpc.sendRequest('initialize', { processId: null, rootUri: null, workspaceFolders, capabilities });
    await editor.rpc.sendNotification('initialized', {});
    return editor;
  }

  constructor(root, server) {
    Object.assign(this, { root, server, rpc: createMessageConnection(server.stdout, server.stdin) });
    this.exited = new Promise((resolve) => server.on('exit', resolve));
    server.on('exit', () => this.onExit?.());
    this.rpc.onRequest('client/registerCapability', ({ registrations }) => {
      this.watched.push(...registrations.flatMap(({ registerOptions }) => registerOptions?.watchers ?? []));
    });
    this.rpc.onNotification('textDocument/publishDiagnostics', (params) => {
      this.diagnostics.set(this.name(params.uri), params);
      this.#wake();
    });
    this.rpc.onNotification('window/showMessage', ({ message }) => {
      this.messages.push(message);
      this.#wake();
    });
    this.rpc.listen();
  }

  uri(name) {
    return pathToFileURL(join(this.root, name)).href;
  }

  name(uri) {
    return relative(this.root, fileURLToPath(uri));
  }

  /** Waits for the server to send what makes a condition hold. */
  async until(holds) {
    while (!holds()) {
      const hasExited = await new Promise((resolve) => {
        this.#wake = () => resolve(false);
        this.onExit = () => resolve(true);
      });
      if (hasExited) throw new Error('the server has exited');
    }
  }

  found(name) {
    return this.diagnostics.get(name)?.diagnostics ?? [];
  }

  /** Waits until a file's diagnostics are of these kinds, and returns them. */
  async sees(name, ...kinds) {
    await this.until(() => `${this.found(name).map(({ code }) => code ?? 'not-analysed')}` === `${kinds}`);
    return this.found(name);
  }

  open(name, text = readFileSync(join(this.root, name), 'utf8')) {
    const textDocument = { uri: this.uri(name), languageId: 'go', version: 1, text };
    this.buffers.set(name, TextDocument.create(textDocument.uri, 'go', 1, text));
    return this.rpc.sendNotification('textDocument/didOpen', { textDocument });
  }

  /** The range of the first occurrence of some text in a buffer. */
  rangeOf(name, text) {
    const buffer = this.buffers.get(name);
    const at = buffer.getText().indexOf(text);
    if (at < 0) throw new Error(`${name} does not hold ${text}`);
    return { start: buffer.positionAt(at), end: buffer.positionAt(at + text.length) };
  }

  replace(name, old, text) {
    const buffer = this.buffers.get(name);
    const contentChanges = [{ range: this.rangeOf(name, old), text }];
    const { uri, version } = TextDocument.update(buffer, contentChanges, buffer.version + 1);
    return this.rpc.sendNotification('textDocument/didChange', { textDocument: { uri, version }, contentChanges });
  }

  close(name) {
    this.buffers.delete(name);
    return this.rpc.sendNotification('textDocument/didClose', { textDocument: { uri: this.uri(name) } });
  }

  noticed(name) {
    return this.rpc.sendNotification('workspace/didChangeWatchedFiles', {
      changes: [{ uri: this.uri(name), type: 2 }],
    });
  }

  hover(name, text) {
    const position = this.rangeOf(name, text).start;
    return this.rpc.sendRequest('textDocument/hover', { textDocument: { uri: this.uri(name) }, position });
  }

  actions(name, text, only) {
    return this.rpc.sendRequest('textDocument/codeAction', {
      textDocument: { uri: this.uri(name) },
      range: this.rangeOf(name, text),
      context: { diagnostics: [], only },
    });
  }

  /** The files that an action changes, as they would be saved. A deleted one is undefined. */
  async resultOf(action) {
    const { edit } = await this.rpc.sendRequest('codeAction/resolve', action);
    const files = {};
    for (const { kind, uri, textDocument, edits } of edit.documentChanges) {
      const name = this.name(uri ?? textDocument.uri);
      if (kind === 'create' && existsSync(join(this.root, name))) throw new Error(`${name} exists`);
      if (kind) {
        files[name] = kind === 'create' ? '' : undefined;
        continue;
      }
      const buffer = this.buffers.get(name);
      if (textDocument.version !== (buffer?.version ?? null)) throw new Error(`${name} is at another version`);
      const text = files[name] ?? buffer?.getText() ?? readFileSync(join(this.root, name), 'utf8');
      const mark = !buffer && text.startsWith('\ufeff') ? '\ufeff' : '';
      files[name] = mark + TextDocument.applyEdits(TextDocument.create('', 'go', 0, text.slice(mark.length)), edits);
    }
    return files;
  }

  /** Returns the server's exit code. */
  async stop() {
    await this.rpc.sendRequest('shutdown');
    await this.rpc.sendNotification('exit');
    const code = await this.exited;
    this.rpc.dispose();
    return code;
  }
}
