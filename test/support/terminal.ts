import { stripVTControlCharacters } from 'node:util';
import { spawn } from '@lydell/node-pty';
import { CLI } from './project.ts';

/** argus on a pseudo-terminal. */
export class Terminal {
  raw = '';
  seen = 0;
  wake = () => {};

  constructor(cwd, args, env = {}) {
    const { NO_COLOR: _, ...inherited } = process.env;
    this.child = spawn(process.execPath, [CLI, ...args], {
      cwd,
      cols: 200,
      rows: 50,
      env: { ...inherited, TERM: 'xterm-256color', ...env },
    });
    this.child.onData((data) => {
      this.raw += data;
      this.wake();
    });
    this.exited = new Promise((done) => this.child.onExit(({ exitCode }) => done(exitCode)));
  }

  get text() {
    return stripVTControlCharacters(this.raw);
  }

  /** Waits for new output that matches. */
  async until(pattern) {
    for (;;) {
      const match = pattern.exec(this.text.slice(this.seen));
      if (match) {
        this.seen += match.index + match[0].length;
        return;
      }
      const woken = new Promise((done) => {
        this.wake = () => done('output');
      });
      if ((await Promise.race([woken, this.exited])) !== 'output' && !pattern.test(this.text.slice(this.seen))) {
        throw new Error(`argus ended before printing ${pattern}:\n${this.text}`);
      }
    }
  }

  /** Answers the next question that matches, and waits until the answer is taken or refused. */
  async answer(typed, question = /\? [^\n]*\[[^\n\]]*\] \([yn]\)/) {
    await this.until(question);
    this.child.write(`${typed}\r`);
    await this.until(/✔[^\n]*\n|\n> [^\n]/);
  }
}
