#!/bin/sh
# Restore whatever is new in a camera's folder. It is safe to run again, from cron or after a crash.
# Usage: clean-folder.sh [snow|rain] SOURCE DESTINATION
set -eu
[ $# -eq 2 ] && set -- auto "$@"
[ $# -eq 3 ] || { echo "usage: $0 [snow|rain] SOURCE DESTINATION" >&2; exit 2; }
log=$3/weatherfix.jsonl
mkdir -p "$3"

if ! weatherfix restore --kind "$1" --recursive --skip-existing --quiet --json -- "$2" "$3" >>"$log"; then
    echo "Not everything was restored; $log lists each file" >&2
    exit 1
fi
