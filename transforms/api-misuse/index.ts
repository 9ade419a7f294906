import type { Rule } from '../../src/rules/rule.ts';

export const apiMisuse: Rule<'api-misuse'> = {
  kind: 'api-misuse',
  title: 'api-misuse',
  harm: '',
  remedy: '',
  check: () => [],
  fixes: () => [],
};
