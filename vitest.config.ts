import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/postgres.ts'],
    // Most tests wait for the Go compiler, whose cache may be cold.
    testTimeout: 600_000,
    hookTimeout: 600_000,
  },
});
