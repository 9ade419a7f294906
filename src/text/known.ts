/** A fact that could not be established. It may lead to a finding, never to an edit. */
export class Unknown {
  constructor(readonly reason: string) {}
}

export type Known<T> = T | Unknown;
