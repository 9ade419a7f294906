import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import { enclosingFunction, isExported, resultsOf, targetsOf } from '../go/syntax.ts';
import { type Flow, flowFrom } from '../resolve/assembly.ts';
import { isListed } from '../resolve/embedded.ts';
import { callsOf, parameterReceiving, readsOf } from '../resolve/forward.ts';
import { importOf } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { declarationsMentioning, referencesTo } from '../resolve/references.ts';
import { textsOf } from '../resolve/strings.ts';
import { isHole, type Piece, type Text, TooLarge } from '../resolve/text.ts';
import { declarationOf, referentOf } from '../resolve/types.ts';
import { filesWith } from '../resolve/words.ts';
import { LOCK_MENTION, lockFunction } from '../sql/functions.ts';
import { locksInScript } from '../sql/routines.ts';
import { type LockCall, readStatement } from '../sql/statement.ts';
import { wordsOf } from '../sql/words.ts';
import { isDefined } from '../text/collections.ts';
import { LIMITS } from '../text/limits.ts';
import { goesToMigrator, whyNoCall, whyNotSent } from './harmless.ts';
import { isBoundValue, isDelivered, type Query, queriesBuiltFrom, queriesSending, queriesWith } from './queries.ts';

/** A lock function's name, or the start or end of one whose other part comes from elsewhere. */
export const MENTION = new RegExp(
  `${LOCK_MENTION.source}|pg_(?:try_)?advisory(?!\\w)|(?<=^|\\})_?(?:try_)?advisory_(?:xact_|un)?lock\\w*(?=\\()`,
  'gi',
);

/** What became of a mention at one of the places where its string ends up. */
export type Outcome =
  | { readonly is: 'sent'; readonly query: Query; readonly at: number }
  | { readonly is: 'harmless'; readonly why: string }
  | { readonly is: 'unknown'; readonly why: string; readonly use?: Node };

export interface TracedMention {
  /** The offset in the string. */
  readonly index: number;
  readonly name: string;
  /** There is at least one. */
  readonly outcomes: readonly Outcome[];
}

/** A string literal or an embedded file, followed to where it is used. */
export interface Trace {
  readonly source: Piece;
  readonly queries: readonly Query[];
  readonly mentions: readonly TracedMention[];
}

const harmless = (why: string): Outcome => ({ is: 'harmless', why });
const unknown = (why: string, use?: Node): Outcome => ({ is: 'unknown', why, use });

function covers({ at, fn }: LockCall, offset: number): boolean {
  return at <= offset && offset < at + fn.name.length;
}

/** Where a character of a source stands in a text that is built from it. */
function offsetsIn({ pieces }: Text, source: Piece, index: number): number[] {
  let at = 0;
  return pieces.flatMap(({ text, node, skip, embedded }) => {
    const within = index - (skip ?? embedded?.skip ?? Number.NaN);
    at += text.length;
    const isHere = node === source.node && embedded?.path === source.embedded?.path && within >= 0;
    return isHere && within < text.length ? [at - text.length + within] : [];
  });
}

/** What a name amounts to in SQL that does not call it as it runs. Undefined if that cannot be told. */
function uncalledIn(sql: string, offset: number, isWhole: boolean): Outcome | undefined {
  const { calls, failures } = locksInScript(sql);
  if (failures.length > 0) return undefined;
  const call = calls.find((each) => covers(each, offset));
  if (call?.routine !== undefined) {
    return call.fn.scope === 'transaction'
      ? harmless(`it is in the body of the routine ${call.routine}, and ends with its caller's transaction`)
      : unknown(`it is in the body of the routine ${call.routine}, whose callers cannot be followed`);
  }
  if (call) return undefined;
  const word = isWhole ? undefined : wordsOf(sql)?.find(({ start, end }) => start <= offset && offset < end);
  return word && word.kind !== 'SCONST' ? undefined : harmless('the SQL names it without calling it');
}

/** Whether code may use a package-level name where it cannot be resolved, as when files for two builds declare it. */
function mayBeUsedUnseen(program: Program, declared: Node): boolean {
  if (isLocal(declared) || !declared.is('identifier')) return false;
  const { file, text: name } = declared;
  const dirs = [file.dir, ...((isExported(name) && program.scan.graph.importers.get(file.dir)) || [])];
  const isUnresolved = (use: Node): boolean => {
    const isNamed =
      use.field === 'field'
        ? importOf(program, use.parent?.children[0] as Node) !== undefined && use.file.dir !== file.dir
        : use.is('identifier') && use.field !== 'key' && use.file.dir === file.dir;
    return isNamed && !declarationOf(program, use);
  };
  const hasTwin = filesWith(program.filesIn(file.dir), name).some(
    (other) => other !== file && other.declaring(name).length > 0,
  );
  return dirs
    .flatMap((dir) => declarationsMentioning(program.filesIn(dir), name))
    .some((declaration) => !declaration.root || (hasTwin && declaration.identifiers(name).some(isUnresolved)));
}

/** What becomes of a string that is stored or returned here, if it then passes out of sight. */
function lossAt(program: Program, node: Node): Outcome | undefined {
  const [target] = targetsOf(node);
  if (target && target.text !== '_') {
    const declared = referentOf(program, target.is('index_expression') ? target.child('operand') : target);
    const isResult = declared?.parent?.parent?.field === 'result';
    const isLost = !declared || isResult || mayBeUsedUnseen(program, declared);
    return isLost ? unknown('it is stored where its uses cannot all be seen', target) : undefined;
  }
  const fn = node.parent?.parent?.is('return_statement') ? enclosingFunction(node) : undefined;
  if (!fn) return undefined;
  const name = fn.get('name');
  const lost = unknown('it is returned to callers that cannot be seen', node);
  if (name && mayBeUsedUnseen(program, name)) return lost;
  if (callsOf(program, fn).direct.length > 0) return undefined;
  if (fn.is('method_declaration') && name?.text === 'Error' && resultsOf(fn).length === 1)
    return harmless('the string is the text of an error');
  return name && fn.is('function_declaration') && referencesTo(program, name).length === 0 ? undefined : lost;
}

/** Follows the mentions of one source. */
class Tracer {
  readonly queries = new Set<Query>();
  private readonly carriers = new Set<Node>();
  /** The uses inside the functions that the string is handed to. */
  private readonly inner = new Map<Node, Flow>();
  private readonly flow: Flow;
  private readonly built: readonly Query[];

  constructor(
    private readonly program: Program,
    private readonly source: Piece,
  ) {
    const { node, text, embedded } = source;
    this.flow = this.follow(embedded ? readsOf(program, node) : [node]);
    this.built = !embedded && lockFunction(text.toLowerCase()) ? queriesBuiltFrom(program, node) : [];
    for (const query of [...this.flow.uses.flatMap((use) => queriesSending(program, use)), ...this.built])
      this.queries.add(query);
  }

  private follow(starts: readonly Node[]): Flow {
    const flow = flowFrom(this.program, starts);
    for (const carrier of flow.carriers) this.carriers.add(carrier);
    return flow;
  }

  private sentBy(queries: readonly Query[], index: number): Outcome[] {
    return queries.flatMap((query) =>
      offsetsIn(query.text, this.source, index).flatMap((offset) =>
        query.statement.calls
          .filter((call) => covers(call, offset))
          .map(({ at }): Outcome => ({ is: 'sent', query, at })),
      ),
    );
  }

  /** Whether a hole may stand for the source. */
  private mayHide({ pieces }: Text): boolean {
    const { program, carriers } = this;
    return pieces.filter(isHole).some(({ node }) => {
      const declared = referentOf(program, node);
      return carriers.has(node) || (declared && readsOf(program, declared).some((read) => carriers.has(read)));
    });
  }

  /** The outcomes at a call that sends SQL. None means that the SQL there is other text. */
  private atQuery(use: Node, index: number): Outcome[] | undefined {
    const { program, source } = this;
    const sent = this.sentBy(queriesSending(program, use), index);
    if (sent.length > 0) return sent;
    const plain = textsOf(program, use);
    const holds = (text: Text): boolean => offsetsIn(text, source, index).length > 0;
    if (!plain.some(holds) && !plain.some((text) => this.mayHide(text))) return [];

    // The string comes by way of a field or a parameter, which can have other values too.
    const texts = textsOf(program, use, true, this.carriers).filter(holds);
    const afar = this.sentBy(queriesWith(program, use, texts, true), index);
    if (afar.length > 0) return afar;
    const outcomes = texts.flatMap((text) => {
      const isWhole = readStatement(text.value).tree !== undefined && !text.pieces.some(isHole);
      return offsetsIn(text, source, index).map((offset) => uncalledIn(text.value, offset, isWhole));
    });
    return outcomes.length > 0 && outcomes.every(isDefined) ? outcomes : undefined;
  }

  private outcomesAtUses(index: number, name: string): Outcome[] {
    const { program } = this;
    const flows = new Set([this.flow]);
    const outcomes: Outcome[] = [];
    for (const flow of flows) {
      outcomes.push(...[...flow.carriers].flatMap((node) => lossAt(program, node) ?? []));
      for (const use of flow.uses) {
        if (this.source.embedded && isListed(program, use)) continue;
        if (lockFunction(name.toLowerCase())?.scope === 'transaction' && goesToMigrator(program, use)) {
          outcomes.push(harmless('it is a transaction lock in a migration'));
          continue;
        }
        const why =
          whyNotSent(program, use) ?? (isBoundValue(program, use) ? 'the string is a bound value' : undefined);
        const known = why ? [harmless(why)] : isDelivered(program, use) ? this.atQuery(use, index) : undefined;
        const parameter = known ? undefined : parameterReceiving(program, use);
        if (parameter) {
          if (!this.inner.has(parameter)) this.inner.set(parameter, this.follow(readsOf(program, parameter)));
          flows.add(this.inner.get(parameter) as Flow);
        } else outcomes.push(...(known ?? [unknown('the string goes where it cannot be followed', use)]));
      }
    }
    if (outcomes.length > 0) return outcomes;
    // A field can be read in ways that cannot be seen, such as by reflection.
    const isUnused =
      [...flows].every(({ uses }) => uses.length === 0) &&
      ![...this.carriers].some(
        (node) =>
          node.parent?.is('literal_value', 'keyed_element') ||
          targetsOf(node).some((target) => !target.is('identifier')),
      );
    return [isUnused ? harmless('no code at hand uses the string') : unknown('no use of the string can be seen')];
  }

  outcomesOf(index: number, name: string): Outcome[] {
    const { text, embedded } = this.source;
    const sent = this.sentBy([...this.queries], index);
    if (sent.length > 0 && this.built.length > 0) return sent;
    if (sent.length === 0) {
      const why = whyNoCall(text, index, name);
      const isWhole = embedded !== undefined || readStatement(text).tree !== undefined;
      const known = why
        ? harmless(why)
        : isWhole
          ? uncalledIn(text, index, lockFunction(name.toLowerCase()) !== undefined)
          : undefined;
      if (known) return [known];
    }
    const outcomes = this.outcomesAtUses(index, name);
    for (const outcome of outcomes) if (outcome.is === 'sent') this.queries.add(outcome.query);
    return outcomes;
  }
}

/** Every mention in a source is either sent as a call, shown to be harmless, or unknown. */
export function trace(program: Program, source: Piece): Trace {
  const found = [...source.text.matchAll(MENTION)].map(({ 0: name, index }) => ({ name, index }));
  try {
    if (source.text.length > LIMITS.sqlChars) throw new TooLarge();
    const tracer = new Tracer(program, source);
    const mentions = found.map(({ name, index }) => ({ name, index, outcomes: tracer.outcomesOf(index, name) }));
    return { source, mentions, queries: [...tracer.queries] };
  } catch (error) {
    if (!(error instanceof TooLarge)) throw error;
    const why = `the SQL expands past the limit of ${LIMITS.sqlChars} characters, ${LIMITS.foldSteps} parts or ${LIMITS.spellings} spellings`;
    return { source, mentions: found.map((each) => ({ ...each, outcomes: [unknown(why)] })), queries: [] };
  }
}
