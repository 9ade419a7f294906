// npm runs this to build a checkout, or the clone of a git URL. It is JavaScript because tsx may be missing:
// for a global install, which is what pre-commit does, npm leaves the clone without its dev dependencies.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const { npm_config_global, npm_config_install_links, _PACOTE_NO_PREPARE_: gitUrl } = process.env;

function npm(command) {
  execSync(`npm ${command} --global=false --location=project --prefix=.`, { stdio: ['ignore', 2, 2] });
}

if (!existsSync('node_modules/tsx')) {
  // npm would report success, and leave a link to the clone that it then deletes.
  if (gitUrl && npm_config_global === 'true' && npm_config_install_links !== 'true') {
    console.error('To install argus-fix globally from a git URL, run: npm install --global --install-links <url>');
    process.exit(1);
  }
  npm('ci --ignore-scripts --include=dev --include=optional --no-dry-run');
}
npm('run build');
