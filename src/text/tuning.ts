/* V8's settings for a process that runs one command and exits. The API leaves its host's settings alone. */

const FLAGS = [
  // V8 would otherwise optimise the parsers in the background, and delay the exit to finish.
  '--no-wasm-dynamic-tiering',
  '--no-wasm-tier-up',
  // The analysis has many warm functions and no hot loop. Inlining them deeply costs more than it saves.
  '--max-inlined-bytecode-size-cumulative=60',
];

let isDue = false;

export function allowTuning(): void {
  isDue = true;
}

/**
 * Call this before compiling WebAssembly, and no sooner. Once a flag has changed, Node's own modules
 * load without their cached code, and a thread takes twice as long to start.
 */
export function tune(): void {
  if (isDue) process.getBuiltinModule('node:v8').setFlagsFromString(FLAGS.join(' '));
  isDue = false;
}
