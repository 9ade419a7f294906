export function sha256(text: string): Buffer {
  // Loading the module takes milliseconds, and most runs hash nothing.
  return process.getBuiltinModule('node:crypto').createHash('sha256').update(text).digest();
}
