import type { Node } from '../go/node.ts';
import { calleeOf, callTaking, receiverOf, unparen } from '../go/syntax.ts';
import { assemblyOf, callsBuiltIn } from '../resolve/assembly.ts';
import { comesOnlyFrom } from '../resolve/origins.ts';
import { importOf, qualifiedName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { externalName, functionCalled, typeOf } from '../resolve/types.ts';
import { lockFunction } from '../sql/functions.ts';
import { scanSql } from '../sql/parser.ts';

/* Proofs that a lock function's name in a string takes no lock: from the text around it, or from what receives the string. */

/** Words that PL/pgSQL puts before an expression, and that SQL's scanner takes for plain names. */
const PLPGSQL_WORDS = /^(?:perform|elsif|elseif|while|assert)$/i;
/** A call goes on with a parenthesis, perhaps after a comment, a part that is filled in later, or the next string. */
const MAY_GO_ON = /^"?\s*(?:$|[(%{$<@#?[\ue000]|\/\*|--|:\w)/;
const NAME_ENDINGS = ['', 'k', 'ck', 'ock', 'lock', '_lock', 'shared', 'all'];

/** Why the name at `index` is no call of a lock function, wherever the text goes. */
export function whyNoCall(text: string, index: number, name: string): string | undefined {
  const after = text.slice(index + name.length, index + name.length + 200);
  const mayBeName = NAME_ENDINGS.some((ending) => lockFunction(name.toLowerCase() + ending));
  if (/^pg_/i.test(name) && !mayBeName && !/^\s*\(/.test(after)) return 'no lock function has this name';
  if (!MAY_GO_ON.test(after)) return 'the text after it is not that of a call';
  const [, word, colon] = /(?:^|\s)([a-z]+)(:?) +$/i.exec(text.slice(Math.max(index - 80, 0), index)) ?? [];
  const isProse = word && (colon || (scanSql(word)?.[0]?.kind === 'IDENT' && !PLPGSQL_WORDS.test(word)));
  return isProse ? `no SQL has a call after "${word}${colon}"` : undefined;
}

/** Libraries for errors, logs, traces, metrics and tests, with the packages below them. None sends its text to a database. */
const MESSAGE_LIBRARIES = [
  'errors',
  'log',
  'testing',
  'expvar',
  'golang.org/x/exp/slog',
  'golang.org/x/xerrors',
  'github.com/pkg/errors',
  'github.com/cockroachdb/errors',
  'github.com/go-faster/errors',
  'github.com/juju/errors',
  'google.golang.org/grpc/status',
  'go.uber.org/zap',
  'github.com/sirupsen/logrus',
  'github.com/rs/zerolog',
  'github.com/go-logr/logr',
  'github.com/go-kit/log',
  'github.com/golang/glog',
  'github.com/hashicorp/go-hclog',
  'github.com/charmbracelet/log',
  'code.cloudfoundry.org/lager',
  'k8s.io/klog',
  'go.opentelemetry.io/otel',
  'github.com/prometheus/client_golang',
  'github.com/getsentry/sentry-go',
  'github.com/stretchr/testify',
  'github.com/DATA-DOG/go-sqlmock',
  'github.com/pashagolub/pgxmock',
];

const PRINTS = /^fmt\.(?:Errorf|Print(?:f|ln)?)$/;
const PRINTS_TO = /^(?:fmt\.Fprint(?:f|ln)?|io\.WriteString)$/;
const COMPARES =
  /^(?:(?:strings|bytes|slices)\.(?:Contains|HasPrefix|HasSuffix|Index|LastIndex|Count|Equal|EqualFold|Compare)|regexp\.\w+)$/;

/** Libraries that run embedded files as migrations, each in a transaction or as one string of statements. */
const MIGRATION_LIBRARIES = [
  'github.com/pressly/goose',
  'github.com/golang-migrate/migrate',
  'github.com/jackc/tern',
  'github.com/rubenv/sql-migrate',
];

function isOf(libraries: readonly string[], qualified: string | undefined): boolean {
  return libraries.some((path) => qualified?.startsWith(`${path}.`) || qualified?.startsWith(`${path}/`));
}

/** Whether a value has a type of one of some libraries, or can only have been made by one. */
function isFrom(program: Program, libraries: readonly string[], value: Node): boolean {
  const isOurs = (node: Node): boolean =>
    isOf(libraries, externalName(typeOf(program, node))) ||
    isOf(libraries, qualifiedName(program, node.is('call_expression') ? calleeOf(node) : node));
  return comesOnlyFrom(program, value, isOurs, (node) => {
    if (isOurs(node)) return true;
    const receiver = node.is('call_expression') && !functionCalled(program, node) ? receiverOf(node) : undefined;
    return receiver && !importOf(program, receiver) ? [receiver] : undefined;
  });
}

function callsInto(program: Program, libraries: readonly string[], call: Node): boolean {
  const name = qualifiedName(program, calleeOf(call));
  const receiver = receiverOf(call);
  return name ? isOf(libraries, name) : receiver !== undefined && isFrom(program, libraries, receiver);
}

export function goesToMigrator(program: Program, use: Node): boolean {
  const call = callTaking(use);
  return call !== undefined && callsInto(program, MIGRATION_LIBRARIES, call);
}

function isCompared(use: Node): boolean {
  const parent = use.parent as Node;
  return (
    parent.is('binary_expression', 'expression_switch_statement') ||
    parent.parent?.is('expression_case') === true ||
    use.field === 'index'
  );
}

/** Why a string that ends up at this expression is not sent to a database from there. */
export function whyNotSent(program: Program, use: Node): string | undefined {
  const compared = 'the string is only compared or searched for';
  const message = 'the string goes to an error, a log or the like';
  if (isCompared(use)) return compared;
  if (use.field === 'tag') return 'it is in a struct tag';
  if (use.parent?.is('expression_statement')) return 'the string is not used';
  const call = callTaking(use);
  if (!call || functionCalled(program, call)) return undefined;
  const name = qualifiedName(program, calleeOf(call));
  if (callsBuiltIn(program, call, 'len') || COMPARES.test(name ?? '') || assemblyOf(program, call) === 'replace')
    return compared;
  if (callsBuiltIn(program, call, 'panic', 'print', 'println') || PRINTS.test(name ?? '')) return message;
  if (name && PRINTS_TO.test(name)) {
    const writer = unparen(use.parent?.children[0] as Node);
    return /^os\.Std(?:out|err)$/.test(qualifiedName(program, writer) ?? '') ? message : undefined;
  }
  return callsInto(program, MESSAGE_LIBRARIES, call) ? message : undefined;
}
