#!/usr/bin/env bash
# Run lint, types, the import contract and the tests. With arguments, run only pytest, on those.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

set_up dev
cd "$root"
export PATH=$venv/bin:$PATH OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

if ! command -v chromium chromium-browser google-chrome >/dev/null; then
    if [[ $EUID == 0 ]] && command -v apt-get >/dev/null; then
        apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq chromium >/dev/null
    else
        echo "The browser test needs Chromium or Chrome on PATH." >&2
    fi
fi

if [[ $# == 0 ]]; then
    ruff check .
    ruff format --check .
    mypy
    lint-imports --no-cache
fi
pytest "$@"
