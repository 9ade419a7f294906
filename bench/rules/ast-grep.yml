# A session lock, or a number as a key, in a string that is passed to a query method.
id: advisory-lock
language: go
severity: error
message: advisory-lock misuse
rule:
  kind: call_expression
  all:
    - has:
        field: function
        regex: \.(Exec|Query|QueryRow)(Context)?$
    - has:
        field: arguments
        has:
          any:
            - kind: interpreted_string_literal
            - kind: raw_string_literal
          regex: (?i)pg_(try_)?advisory_(lock|xact_lock(_shared)?\(\s*-?\d)
