# The linters that generated and fixed code must satisfy. See run.ts.
version: "2"
run:
  relative-path-mode: wd
  allow-parallel-runners: true
linters:
  default: none
  enable: [errcheck, errorlint, gosec, govet, revive, staticcheck]
  exclusions:
    generated: disable
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
  uniq-by-line: false
