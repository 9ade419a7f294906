// Preloaded into argus. FAULT="<fs function> <n> <action>" strikes that function's nth call with an
// error code or a signal, or with `pause`, waits for the file named by RESUME.
const fs = require('node:fs');

const [name, nth, action] = process.env.FAULT.split(' ');
const original = fs[name];
let calls = 0;
fs[name] = (...args) => {
  if (++calls === Number(nth)) {
    if (action.startsWith('SIG')) process.kill(process.pid, action);
    else if (action !== 'pause') throw Object.assign(new Error(`${action}: injected`), { code: action });
    else while (!fs.existsSync(process.env.RESUME)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
  }
  return original(...args);
};
require('node:module').syncBuiltinESMExports();
