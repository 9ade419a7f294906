import { floorIndex } from './collections.ts';

/** Lines and columns count from 1. A column counts Unicode code points. */
export interface Position {
  readonly line: number;
  readonly column: number;
}

export class Lines {
  private readonly starts: number[];

  constructor(private readonly text: string) {
    this.starts = [text.startsWith('\ufeff') ? 1 : 0];
    for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) this.starts.push(at + 1);
  }

  get count(): number {
    return this.starts.length;
  }

  lineAt(offset: number): number {
    return Math.max(floorIndex(this.starts, offset, (start) => start) + 1, 1);
  }

  position(offset: number): Position {
    const line = this.lineAt(offset);
    return { line, column: [...this.text.slice(this.start(line), offset)].length + 1 };
  }

  /** The offset at which a line starts; past the last line, the end of the text. */
  start(line: number): number {
    return this.starts[line - 1] ?? this.text.length;
  }

  /** A line without its ending. */
  content(line: number): string {
    return this.text.slice(this.start(line), this.start(line + 1)).replace(/\r?\n$/, '');
  }

  /** The line ending in use at an offset. */
  endingAt(offset: number): string {
    const next = this.start(Math.min(this.lineAt(offset) + 1, this.count));
    return this.text[next - 2] === '\r' ? '\r\n' : '\n';
  }

  indentAt(offset: number): string {
    return /^[ \t]*/.exec(this.content(this.lineAt(offset)))?.[0] ?? '';
  }
}

/** A column of `line`, counted in the unit that a report format asks for. */
export function columnIn(unit: 'utf8' | 'utf16', line: string, column: number): number {
  const before = [...line].slice(0, column - 1).join('');
  return (unit === 'utf8' ? Buffer.byteLength(before) : before.length) + 1;
}

/** Maps a UTF-8 byte offset of `text` to its UTF-16 offset. Offsets must be asked for in order. */
export function byteOffsetReader(text: string): (byteOffset: number) => number {
  const bytes = Buffer.from(text);
  if (bytes.length === text.length) return (offset) => offset;
  let byte = 0;
  let unit = 0;
  return (offset) => {
    unit += bytes.toString('utf8', byte, offset).length;
    byte = offset;
    return unit;
  };
}
