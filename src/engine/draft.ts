import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import type { Finding } from '../locks/finding.ts';
import type { Program } from '../resolve/program.ts';
import { compose, type FileChange, settleEdits } from '../rewrite/compose.ts';
import type { Fix, SourceEdit } from '../rewrite/fix.ts';
import { cached, groupBy } from '../text/collections.ts';
import { contains } from '../text/edits.ts';
import { messageOf } from '../text/errors.ts';

/** A fix that has been accepted, and the findings that it must make disappear. */
export interface Accepted {
  readonly fix: Fix;
  readonly findings: readonly Finding[];
}

function neighbourhoodOf({ file, start }: SourceEdit | Node): object {
  return file.declarationAt(start) ?? file;
}

/** Whether no two of the edits disagree. */
export function areCompatible(edits: readonly SourceEdit[]): boolean {
  try {
    for (const own of groupBy(edits, ({ file }) => file).values()) settleEdits(own);
    return true;
  } catch (error) {
    if (messageOf(error).includes('edits overlap')) return false;
    throw error;
  }
}

/** The fixes accepted so far. Each is kept as edits of the original, so nothing is analysed twice. */
export class Draft {
  readonly accepted: Accepted[] = [];
  private readonly nearby = new Map<object, SourceEdit[]>();
  private readonly copied = new Map<object, Node[]>();

  constructor(private readonly program: Program) {}

  /** Whether a fix can be made together with those accepted. */
  admits({ edits }: Fix): boolean {
    const isCopied = (edit: SourceEdit): boolean =>
      this.copied.get(neighbourhoodOf(edit))?.some((node) => contains(node, edit)) === true;
    if (edits.some(isCopied)) return false;
    return [...groupBy(edits, neighbourhoodOf)].every(([place, own]) =>
      areCompatible([...(this.nearby.get(place) ?? []), ...own]),
    );
  }

  add(accepted: Accepted): void {
    this.accepted.push(accepted);
    for (const edit of accepted.fix.edits) cached(this.nearby, neighbourhoodOf(edit), () => []).push(edit);
    for (const node of accepted.fix.edits.flatMap(({ copies = [] }) => copies))
      cached(this.copied, neighbourhoodOf(node), () => []).push(node);
  }

  /** What one more fix changes, in the files as the accepted ones leave them. */
  preview(fix: Fix): FileChange[] {
    // Edits in other packages matter only for what they put in the generated one.
    const dirs = new Set(fix.edits.map(({ file }) => file.dir));
    const isNear = (file: GoFile): boolean => dirs.has(file.dir);
    const earlier = this.accepted.flatMap((each) => each.fix.edits).filter(({ file, uses }) => isNear(file) || uses);
    const before = new Map(compose(this.program, earlier, isNear).map(({ path, after }) => [path, after]));
    return compose(this.program, [...earlier, ...fix.edits], isNear)
      .map((change) => ({ ...change, before: before.get(change.path) ?? change.before }))
      .filter((change) => change.before !== change.after);
  }
}
