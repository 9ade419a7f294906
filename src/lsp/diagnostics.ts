import { type Diagnostic, DiagnosticSeverity } from 'vscode-languageserver';
import type { View } from '../engine/describe.ts';
import type { Finding } from '../locks/finding.ts';
import { cached } from '../text/collections.ts';
import { adviceOn } from '../ui/formats/advice.ts';
import { printable } from '../ui/terminal.ts';
import type { Documents } from './documents.ts';

const SOURCE = 'argus';
const SEVERITIES = { critical: DiagnosticSeverity.Error, high: DiagnosticSeverity.Warning };

export function diagnosticOf(view: View, finding: Finding, documents: Documents): Diagnostic {
  const { at, kind, severity, message } = finding;
  const plain = { range: documents.range(at.file, at), severity: SEVERITIES[severity], source: SOURCE, code: kind };
  // Working out a fix costs more than finding the fault, so it is done only for the files that are open.
  if (!documents.buffer(at.file.path)) return { ...plain, message: printable(message) };
  const proposal = view.proposer.propose(finding);
  const { obstacle } = proposal;
  return {
    ...plain,
    message: adviceOn(view.describe(proposal), { version: '', prefix: '' }).join('\n'),
    relatedInformation: obstacle && [
      {
        location: { uri: documents.uri(obstacle.at.file.path), range: documents.range(obstacle.at.file, obstacle.at) },
        message: printable(obstacle.reason),
      },
    ],
  };
}

/** What `argus check` would report, by the URI of each file that has any. */
export function diagnosticsOf(view: View, documents: Documents): Map<string, Diagnostic[]> {
  const byUri = new Map<string, Diagnostic[]>();
  const add = (path: string, diagnostic: Diagnostic): void =>
    void cached(byUri, documents.uri(path), () => []).push(diagnostic);
  for (const finding of view.findings) add(finding.at.file.path, diagnosticOf(view, finding, documents));

  const { failures, program } = view.analysis;
  for (const { path, place, reason } of failures.filter((failure) => program.scan.isReported(failure.path))) {
    const offset = place?.file.path === path ? place.offset : 0;
    add(path, {
      range: documents.range(place?.file ?? { path, text: '' }, { start: offset, end: offset }),
      // Half-typed code is the usual cause, and gopls already reports that as an error.
      severity: DiagnosticSeverity.Information,
      source: SOURCE,
      message: printable(`Not analysed: ${reason}.`),
    });
  }
  return byUri;
}
