# The same locks, with semgrep's constant propagation, leaving out what it can tell is one connection.
rules:
  - id: advisory-lock
    languages: [go]
    severity: ERROR
    message: advisory-lock misuse
    patterns:
      - pattern-either:
          - pattern: $DB.$METHOD(..., "=~/pg_(try_)?advisory_lock/", ...)
          - pattern: $DB.$METHOD(..., "=~/pg_(try_)?advisory_xact_lock(_shared)?\(\s*-?\d/", ...)
      - pattern-not: "($CONN : *sql.Conn).$METHOD(...)"
      # Lets semgrep skip the files that do not hold the word.
      - pattern-regex: advisory_
