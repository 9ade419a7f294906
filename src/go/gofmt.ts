import { format } from '@wasm-fmt/gofmt/gofmt_binding.js';
import { readAsset } from '../text/assets.ts';
import { tune } from '../text/tuning.ts';

let compiled: WebAssembly.Module | undefined;
let instance: WebAssembly.Instance | undefined;

/** Go's own formatter on a whole LF-only file; undefined if it cannot format it. */
export function gofmt(source: string): string | undefined {
  tune();
  compiled ??= new WebAssembly.Module(readAsset('gofmt.wasm'));
  if (!instance) {
    instance = new WebAssembly.Instance(compiled);
    (instance.exports._initialize as () => void)();
  }
  try {
    return format(instance.exports, source);
  } catch {
    // Deep nesting overruns its small stack, which leaves its memory unusable.
    instance = undefined;
    return undefined;
  }
}
