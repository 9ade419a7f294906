- id: argus-check
  name: argus check
  description: Report PostgreSQL advisory-lock misuse in Go.
  entry: argus-fix check
  language: node
  files: \.go$
  exclude: (^|/)(vendor/|testdata/|node_modules/|[._])|_test\.go$
  require_serial: true

- id: argus-fix
  name: argus fix
  description: Apply the safe fixes for PostgreSQL advisory-lock misuse in Go.
  entry: argus-fix fix --yes
  language: node
  files: \.go$
  exclude: (^|/)(vendor/|testdata/|node_modules/|[._])|_test\.go$
  require_serial: true
