import type { Node } from './node.ts';

/** Code that stands in the way of a fix, or that a person has to judge first. */
export class Obstacle {
  constructor(
    readonly at: Node,
    readonly reason: string,
    /** What to do about it. */
    readonly recipe: string,
  ) {}
}
