declare module '@wasm-fmt/gofmt/gofmt_binding.js' {
  export function format(wasm: WebAssembly.Exports, source: string): string;
}
