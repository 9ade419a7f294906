import type { Rule } from '../../src/rules/rule.ts';

export const generatedPackage: Rule<'generated-package'> = {
  kind: 'generated-package',
  title: 'generated-package',
  harm: '',
  remedy: '',
  check: () => [],
  fixes: () => [],
};
