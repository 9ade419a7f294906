import { goFile } from '../support/drivers.ts';
import { GO_ENV } from '../support/go.ts';
import { CLI, moduleFiles, Project } from '../support/project.ts';

/**
 * Modules named `example.com/<folder>` in one Go workspace, each of which lists every driver. Each gets a generated
 * package of its own, and yet they link into one program, from the module `run`.
 */
export async function workspaceOf(files) {
  const folders = [...new Set(Object.keys(files).map((path) => path.split('/')[0]))];
  const modules = Object.assign({}, ...folders.map((folder) => moduleFiles(`example.com/${folder}`, `${folder}/`)));
  const [version] = modules['run/go.mod'].match(/^go .*/m);
  const project = new Project({
    'go.work': `${version}\n\n${folders.map((folder) => `use ./${folder}\n`).join('')}`,
    ...modules,
    ...files,
  });
  await project.must('gofmt', ['-w', '.']);
  return project;
}

export async function buildProgram(project) {
  await project.must('go', ['build', '-ldflags=-s -w', '-o', 'program', './run'], { env: GO_ENV });
  return project.path('program');
}

/**
 * Applies the default fixes in one module. Meanwhile the program is `main` alone, so argus sees neither the harness
 * that runs many services at once nor the other modules. ARGUS names another build, to see that its faults are caught.
 */
export async function fixModule(project, folder, main, imports) {
  const originals = { 'go.work': project.read('go.work'), 'run/main.go': project.read('run/main.go') };
  project.write({
    'go.work': originals['go.work'].replace(/^use \.\/(.*)\n/gm, (line, name) =>
      ['run', 'load', 'scene', folder].includes(name) ? line : '',
    ),
    'run/main.go': goFile('main', `func main() {\n${main}\n}\n`, imports),
  });
  const args = [process.env.ARGUS ?? CLI, 'fix', '--yes', '--format', 'json', folder];
  const { stdout, stderr } = await project.exec(process.execPath, args);
  project.write(originals);
  if (!stdout) throw new Error(`argus failed in ${folder}: ${stderr}`);
  return JSON.parse(stdout);
}
