import { type Format, jsonText } from './format.ts';
import { github } from './github.ts';
import { gitlab } from './gitlab.ts';
import { markdown } from './markdown.ts';
import { rdjson } from './rdjson.ts';
import { sarif } from './sarif.ts';

export const FORMATS: Readonly<Record<string, Format>> = { json: jsonText, sarif, github, gitlab, rdjson, markdown };
