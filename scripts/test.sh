#!/usr/bin/env bash
# Run lint, types, the import contract and the tests. With arguments, run only pytest, on those.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

# Install the programs that some tests need where that takes no password, and otherwise name them.
get_programs() {
    local missing=()
    command -v chromium chromium-browser google-chrome >/dev/null || missing+=(chromium)
    command -v fluidsynth >/dev/null || missing+=(fluidsynth timgm6mb-soundfont)
    ((${#missing[@]})) || return 0
    if [[ $EUID == 0 ]] && command -v apt-get >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
    else
        echo "Some tests need these Debian packages, or their like: ${missing[*]}" >&2
    fi
}

get_programs &
programs=$!
set_up dev
cd "$root"
export PATH=$venv/bin:$PATH OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

if (($#)); then
    wait "$programs"
    exec pytest "$@"
fi
ruff check .
ruff format --check .
lint-imports --no-cache
mypy
wait "$programs"
# A file's tests stay together, as they share its fixtures.
pytest --numprocesses 2 --dist loadfile
