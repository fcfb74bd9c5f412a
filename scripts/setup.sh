# shellcheck shell=bash
# Sourced by run.sh and test.sh. `set_up [EXTRA]` makes .venv hold the package, with that extra of pyproject.toml.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.venv

stamp() { echo "$root $(cksum <"$root/pyproject.toml")"; }

is_installed() {
    [[ -x $venv/bin/python && -x $venv/bin/upmt && ! -e $venv/.installing ]] &&
        [[ $(cat "$venv/.installed-$1" 2>/dev/null) == "$(stamp)" ]]
}

find_python() {
    local python
    for python in "${PYTHON:-}" python3.11 python3 python3.12 python3.13 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo "upmt needs Python 3.11 or newer; install it, or name it in PYTHON" >&2
    return 1
}

install_package() {
    local extra=$1 python target=$root each status=0
    local pip=("$venv/bin/python" -m pip install --quiet --quiet --disable-pip-version-check)
    echo "Setting up $venv. This takes a few minutes, once."
    # After an interruption, a half-written library may look installed.
    if [[ -e $venv/.installing ]] || ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        python=$(find_python)
        "$python" -m venv --clear "$venv"
    fi
    [[ $extra == base ]] || target+="[$extra]"
    touch "$venv/.installing"
    trap 'exit 130' INT TERM
    # The tested torch goes first, or pip would take the newest in the range. One that is there already stays.
    { "$venv/bin/python" -m pip show --quiet torch 2>/dev/null || "${pip[@]}" torch==2.13.0; } &&
        "${pip[@]}" --editable "$target" || status=$?
    if ((status)); then
        ((status > 128)) || rm "$venv/.installing" # pip gave up by itself, so what worked before still does
        echo "Set-up failed; run the same command to try again."
        return 1
    fi
    for each in base "$extra"; do stamp >"$venv/.installed-$each"; done
    [[ $extra != dev ]] || stamp >"$venv/.installed-app"
    rm "$venv/.installing"
}

set_up() {
    local extra=${1:-base}
    is_installed "$extra" && return
    (
        # Commands that start together take turns.
        if command -v flock >/dev/null; then flock 9; fi
        is_installed "$extra" || install_package "$extra"
    ) 9<"$root/pyproject.toml" >&2 </dev/null
}
