// Preloaded into argus. Reading the file or folder named by REFUSED fails as it does without permission.
const fs = require('node:fs');

for (const name of ['readdirSync', 'openSync', 'readFileSync']) {
  const original = fs[name];
  fs[name] = (path, ...args) => {
    if (path === process.env.REFUSED) throw Object.assign(new Error('EACCES: permission denied'), { code: 'EACCES' });
    return original(path, ...args);
  };
}
require('node:module').syncBuiltinESMExports();
