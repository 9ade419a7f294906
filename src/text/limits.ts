/** Input past one of these is refused. docs/limits.md states them for users. */
export const LIMITS = {
  /** Bytes in a Go file that mentions a lock. */
  fileBytes: 32 * 1024 * 1024,
  /** Characters in one top-level declaration that has to be parsed. */
  declarationChars: 1024 * 1024,
  /** Levels of one syntax tree. */
  depth: 1000,
  /** Characters in one SQL string after constants are folded. */
  sqlChars: 1024 * 1024,
  /** Expressions visited to fold one constant. */
  foldSteps: 20_000,
  /** Spellings of the SQL at one call that differ in their locks. */
  spellings: 250,
  /** Mentions of a lock function in one declaration. */
  locksPerDeclaration: 250,
} as const;
