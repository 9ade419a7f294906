#!/bin/sh
# Previews the fixes for examples/payouts: the size of each change, then the diff of the example's own files.
preview() { node dist/argus.js fix --dry-run "$@" examples/payouts; }

preview --stat
# A dry run exits 1 when it has something to fix.
[ $? = 1 ] || exit 1
echo
# The files that argus creates come last in the patch.
preview 2>/dev/null | sed '\|^--- /dev/null|,$d'
