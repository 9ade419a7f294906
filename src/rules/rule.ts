import { identityOf } from '../keys/key.ts';
import type { Facts } from '../locks/analyse.ts';
import type { Fault, Finding } from '../locks/finding.ts';
import type { LockSite } from '../locks/sites.ts';
import type { Context, Fix, Naming } from '../rewrite/fix.ts';

/**
 * One kind of finding: what it means, how it is found and how it is repaired. `Details` is what the
 * check hands to the fix. The long form, which `argus explain` prints, is the README.md beside the rule.
 */
export interface Rule<Kind extends string = string, Details extends object = object> {
  readonly kind: Kind;
  readonly title: string;
  /** What goes wrong, in a sentence or two. */
  readonly harm: string;
  readonly remedy: string;
  /** Set if the kind is reported only when `--select` names it. */
  readonly isOptIn?: true;
  /** Set if its fixes touch only a lock's key, and so can be made together with another fix of that lock. */
  readonly changesOnlyKeys?: true;
  /** Ignore comments, order and duplicates are seen to afterwards. */
  check(facts: Facts): readonly (Fault & Details)[];
  /** The best fix first, then its alternatives. Throws an Obstacle if there is none. */
  fixes(finding: Finding & Details, context: Context): readonly Fix[];
  naming?(finding: Finding & Details, context: Context): Naming | undefined;
}

/** The place and subject of a fault in one lock or unlock. */
export function about(site: LockSite): Pick<Fault, 'at' | 'subject'> & { site: LockSite } {
  return { site, at: site.call, subject: `${site.fn.name}(${identityOf(site.keys)})` };
}
