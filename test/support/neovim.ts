import { spawnSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const PREFIX = join(tmpdir(), 'argus-neovim');

/** The set-up in docs/editors.md needs 0.11, which is newer than Debian's. */
function isRecent(program) {
  return spawnSync(program, ['--clean', '--headless', '+if !has("nvim-0.11") | cquit | endif', '+quit']).status === 0;
}

/** The Neovim on PATH, or else one installed from conda-forge. */
export function neovim() {
  const find = () => ['nvim', join(PREFIX, 'bin/nvim')].find(isRecent);
  if (!find()) {
    const args = ['create', '-y', '-q', '-p', PREFIX, '-c', 'conda-forge', 'nvim>=0.11'];
    spawnSync('micromamba', args, { stdio: ['ignore', 'ignore', 'inherit'] });
  }
  const program = find();
  if (!program) throw new Error('The tests need Neovim 0.11 or later on PATH, or micromamba to install it with.');
  return program;
}
