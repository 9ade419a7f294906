import { expect } from 'vitest';

// With trimmed paths, the build cache serves the generated package in every temporary module.
export const GO_ENV = { ...process.env, GOFLAGS: '-trimpath -buildvcs=false', GOTOOLCHAIN: 'local' };

export async function expectCleanGo(project, dir = '.') {
  const [vet, gofmt] = await Promise.all([
    project.exec('go', ['vet', './...'], { env: GO_ENV, cwd: project.path(dir) }),
    project.exec('gofmt', ['-d', dir]),
  ]);
  expect(vet.stderr.replace(/^go: downloading .*\n/gm, '')).toBe('');
  expect(vet.code).toBe(0);
  expect(gofmt.stdout + gofmt.stderr).toBe('');
}

export function commentsOf(source) {
  return (source.match(/"(?:[^"\\\n]|\\.)*"|`[^`]*`|\/\/.*|\/\*[\s\S]*?\*\//g) ?? []).filter(
    (token) => token.startsWith('/') && !/^\/\/\s*(?:nolint|lint:|#nosec)/.test(token),
  );
}
