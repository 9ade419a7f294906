import { printable } from '../terminal.ts';

/** A code span: the one place where GitHub and GitLab act on nothing, not even @names, #numbers and addresses. */
export function code(text: string): string {
  const shown = printable(text);
  const longest = (shown.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const fence = '`'.repeat(longest + 1);
  const pad = /^[` ]|[` ]$/.test(shown) ? ' ' : '';
  return `${fence}${pad}${shown}${pad}${fence}`;
}

const PLAIN_WORD = /^[("]*(?:\p{L}+(?:['-]\p{L}+)*|\d{1,6})[)"']*$/u;

/** One line of text in which every word that is not plainly a word is a code span, as is what backticks enclose. */
export function prose(text: string): string {
  return printable(text)
    .trim()
    .replace(
      /`([^`]+)`([.,;:]?)(?!\S)|\S+/g,
      (token: string, quoted: string | undefined, stop: string, offset: number) => {
        if (quoted !== undefined) return code(quoted) + stop;
        const word = token.replace(/(?<=.)[.,;:]$/, '');
        const couldOpenList = offset === 0 && /^\d/.test(word);
        return PLAIN_WORD.test(word) && !couldOpenList ? token : code(word) + token.slice(word.length);
      },
    );
}
