import input from '@inquirer/input';
import type { Proposal } from '../engine/propose.ts';
import { type Answer, type Policy, preferredFix, type Question, type Reviewer } from '../engine/review.ts';
import type { Fix } from '../rewrite/fix.ts';
import { previewText } from './diff.ts';
import { type Colors, printable } from './terminal.ts';
import { findingText, fixLines, headline } from './text.ts';

const HELP = {
  y: 'apply this fix',
  n: 'skip it',
  a: 'apply this fix and the later safe ones in the file',
  d: 'skip it and the rest of the file',
  q: 'quit, writing what was accepted',
  e: 'edit the name',
  s: 'switch to another fix',
  i: 'add an ignore comment instead',
  '?': 'show this help',
} as const;

type Key = keyof typeof HELP;

async function ask(
  message: string,
  fallback: string | undefined,
  complaint: (text: string) => string | undefined,
): Promise<string> {
  const text = await input({
    message,
    default: fallback,
    validate: (typed: string) => {
      const problem = complaint(typed.trim());
      return problem === undefined || printable(problem);
    },
    transformer: (typed: string) => printable(typed),
    theme: { validationFailureMode: 'clear' },
  });
  return text.trim();
}

/** Shows each fix as a diff and asks, with the keys of `git add -p`. */
export function promptReviewer(
  policy: Policy,
  show: (path: string) => string,
  colors: Colors,
  print: (text: string) => void,
): Reviewer {
  let restOfFile: { path: string; key: 'a' | 'd' } | undefined;

  const present = (question: Question, proposal: Proposal, fix: Fix | undefined): void => {
    const counter = colors.dim(`[${question.number}/${question.total}] `);
    if (!fix) {
      print(`\n${counter}${findingText(question.describe(proposal), colors)}`);
      return;
    }
    const [obstacle] = fix.caveats;
    const described = question.describe({ ...proposal, fixes: [fix], tier: obstacle ? 'unsafe' : 'safe', obstacle });
    const further = fix.caveats
      .slice(1)
      .map(
        ({ at, reason }) =>
          `    ${at.file === question.finding.at.file ? 'Line ' : `${printable(show(at.file.path))}:`}${at.line}: ${printable(reason)}.`,
      );
    print(
      `\n${counter}${headline(described, colors)}\n\n${previewText(question.preview(fix), show, colors)}\n\n${[...fixLines(described, colors), ...further].join('\n')}\n`,
    );
  };

  const converse = async (question: Question, first: Proposal): Promise<Answer> => {
    let proposal = first;
    let fix = preferredFix(proposal, policy);
    present(question, proposal, fix);
    for (;;) {
      const offered = question.naming();
      const naming = fix || offered?.makesFix ? offered : undefined;
      const available = {
        y: fix,
        n: true,
        a: fix,
        d: true,
        q: true,
        e: naming,
        s: proposal.fixes.length > 1,
        i: true,
        '?': true,
      };
      const keys = (Object.keys(HELP) as Key[]).filter((key) => available[key]);
      // Enter never accepts an unsafe fix.
      const fallback = fix?.caveats.length === 0 ? 'y' : 'n';
      const message = `${fix ? 'Apply this fix' : naming ? 'Press e to name it' : 'No fix is offered'} [${keys.join(',')}]`;
      const normal = (typed: string): Key => typed.toLowerCase().replace(/^yes$/, 'y').replace(/^no$/, 'n') as Key;
      const key = normal(
        await ask(message, fallback, (typed) =>
          keys.includes(normal(typed)) ? undefined : 'type one of the keys, or ? for help',
        ),
      );

      if (key === 'a' || key === 'd') restOfFile = { path: question.finding.at.file.path, key };
      if (key === 'y' || key === 'a') return fix as Fix;
      if (key === 'n' || key === 'd') return 'skip';
      if (key === 'q') return 'quit';
      if (key === '?') {
        print(keys.map((each) => `  ${colors.bold(each)}  ${HELP[each]}\n`).join(''));
        continue;
      }
      if (key === 'i') {
        const reason = await ask('Why is it safe? (empty to go back)', undefined, (typed) => {
          const comment = typed === '' ? undefined : question.ignoring(typed);
          return typeof comment === 'string' ? comment : undefined;
        });
        if (reason === '') continue;
        const comment = question.ignoring(reason) as Fix;
        print(`${previewText(question.preview(comment), show, colors)}\n`);
        return comment;
      }
      if (key === 'e' && naming) {
        await ask('Name (domain:resource)', printable(naming.current), (typed) => naming.accept(typed));
        proposal = question.propose();
        fix = preferredFix(proposal, policy);
      } else fix = proposal.fixes[(proposal.fixes.indexOf(fix as Fix) + 1) % proposal.fixes.length];
      present(question, proposal, fix);
    }
  };

  return (question) => {
    const standing = restOfFile?.path === question.finding.at.file.path ? restOfFile.key : undefined;
    if (standing === 'd') return 'skip';
    const proposal = question.propose();
    const fix = preferredFix(proposal, policy);
    return standing === 'a' && fix?.caveats.length === 0 ? fix : converse(question, proposal);
  };
}
