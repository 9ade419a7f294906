import { sha256 } from '../../text/hash.ts';
import { printable } from '../terminal.ts';
import { adviceOn } from './advice.ts';
import { ERROR_RULE, type Format, jsonText, rootPath } from './format.ts';

/** A GitLab Code Quality report. It has no place for errors, so each is an issue that blocks. */
export const gitlab: Format = ({ findings, errors }, context) =>
  jsonText([
    ...errors.map(({ file, line, column, message }) => ({
      description: printable(message),
      check_name: ERROR_RULE,
      fingerprint: sha256(JSON.stringify([rootPath(file, context), line, column, message])).toString('hex'),
      severity: 'blocker',
      location: { path: rootPath(file, context), lines: { begin: line ?? 1 } },
    })),
    ...findings.map((finding) => ({
      description: adviceOn(finding, context).join(' '),
      check_name: finding.kind,
      fingerprint: finding.fingerprint,
      severity: finding.severity === 'critical' ? 'critical' : 'major',
      location: { path: rootPath(finding.file, context), lines: { begin: finding.line, end: finding.endLine } },
    })),
  ]);
