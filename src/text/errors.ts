/** A fault in the user's input or environment: printed as it is, with exit code 2. */
export class UserError extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
