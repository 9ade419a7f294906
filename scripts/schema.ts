import { toJsonSchema } from '@valibot/to-json-schema';
import { CONFIG_SCHEMA } from '../src/project/config-file.ts';

/** The JSON Schema of .argus.yaml, for editors. An empty file is null, and is valid. */
export function configSchema(): string {
  const schema = { ...toJsonSchema(CONFIG_SCHEMA), title: '.argus.yaml', type: ['object', 'null'] };
  return `${JSON.stringify(schema, undefined, 2)}\n`;
}
