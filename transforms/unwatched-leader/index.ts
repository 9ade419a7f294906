import type { Rule } from '../../src/rules/rule.ts';

export const unwatchedLeader: Rule<'unwatched-leader'> = {
  kind: 'unwatched-leader',
  title: 'unwatched-leader',
  harm: '',
  remedy: '',
  check: () => [],
  fixes: () => [],
};
