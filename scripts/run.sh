#!/usr/bin/env bash
# Run `upmt ARGS` in the caller's directory, setting up .venv first if needed.
set -euo pipefail
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/setup.sh"

if [[ ${1:-} == app ]]; then set_up app; else set_up; fi
exec "$venv/bin/upmt" "$@"
