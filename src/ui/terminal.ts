import picocolors from 'picocolors';

export type Colors = ReturnType<typeof picocolors.createColors>;
export type ColorMode = 'auto' | 'always' | 'never';

export function colorsFor(mode: ColorMode, stream: { readonly isTTY?: boolean }): Colors {
  const isWanted = stream.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  return picocolors.createColors(mode === 'always' || (mode === 'auto' && isWanted));
}

/**
 * Users' text with whatever a terminal or a log would act on spelled out: escape sequences, line
 * breaks, direction marks, and the `##[` that GitHub's runner obeys anywhere in a line.
 */
export function printable(text: string): string {
  return text.replace(
    /[^\t\P{Cc}]|[\u202a-\u202e\u2066-\u2069\u2028\u2029]|(?<=##)\[/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function count(n: number, noun: string, plural = `${noun}s`): string {
  return `${n} ${n === 1 ? noun : plural}`;
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

export function placeText({ file, line, column }: { file: string; line?: number; column?: number }): string {
  // A line that starts with `::` is a command to GitHub's runner.
  return [printable(file.replace(/^(?=\s*::)/, './')), line, column].filter((part) => part !== undefined).join(':');
}

const QUIET_MS = 400;
const REDRAW_MS = 100;

/** A line of progress that appears only if the scan is slow, and is wiped when it ends. */
export function progressOn(stream: NodeJS.WriteStream): ((done: number, total: number) => void) | undefined {
  if (!stream.isTTY) return undefined;
  let next = performance.now() + QUIET_MS;
  let isShown = false;
  return (done, total) => {
    if (done >= total) {
      if (isShown) stream.write('\r\x1b[K');
      isShown = false;
    } else if (performance.now() >= next) {
      stream.write(`\rScanning: ${done} of ${count(total, 'Go file')}`);
      next = performance.now() + REDRAW_MS;
      isShown = true;
    }
  };
}
