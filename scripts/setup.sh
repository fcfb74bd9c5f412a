# shellcheck shell=bash
# Sourced by run.sh and test.sh. `set_up [EXTRA]` makes .venv hold the package, with that extra of pyproject.toml.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.venv
log=$venv/set-up.log # what pip said last
tested_torch=2.13.0
cpu_index=${UPMT_TORCH_INDEX:-https://download.pytorch.org/whl/cpu}

stamp() { echo "$root $(cksum <"$root/pyproject.toml")"; }

is_installed() {
    [[ -x $venv/bin/python && -x $venv/bin/upmt && ! -e $venv/.installing ]] &&
        [[ $(cat "$venv/.installed-$1" 2>/dev/null) == "$(stamp)" ]]
}

fail() {
    echo "Set-up failed: $1" >&2
    return 1
}

find_python() {
    local python
    for python in "${PYTHON:-}" python3.11 python3 python3.12 python3.13 python3.14 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    fail "upmt needs Python 3.11 or newer. Install it, or name it in PYTHON."
}

refuse_other_systems() {
    case $(uname -s)/$(uname -m) in
    Darwin/x86_64)
        if [[ $(sysctl -n sysctl.proc_translated 2>/dev/null) == 1 ]]; then
            fail "this terminal runs under Rosetta, and PyTorch has no Intel build. Use a native terminal and Python."
        else
            fail "PyTorch has no build for Intel Macs since 2.2, and upmt needs 2.13. See docs/install.md."
        fi
        ;;
    MINGW* | MSYS* | CYGWIN*) fail "this script is for Linux and macOS. For Windows, see docs/install.md." ;;
    esac
}

make_environment() {
    local python
    python=$(find_python) || return
    "$python" -c 'import ensurepip' 2>/dev/null ||
        fail "$python cannot make environments. On Debian or Ubuntu: apt install python3-venv" || return
    "$python" -m venv --clear "$venv" || fail "$venv cannot be made."
}

# Run `pip install`, keeping its output in the log and showing its long steps.
pip_install() {
    "$venv/bin/python" -u -m pip install --disable-pip-version-check "$@" 2>&1 | tee "$log" | while read -r line; do
        case $line in
        Downloading*[0-9][0-9].[0-9]\ MB* | Downloading*\ GB*) echo "  ${line/http*\//}" ;;
        "Installing collected packages"*) echo "  Unpacking" ;;
        esac
    done
    return "${PIPESTATUS[0]}"
}

logged() { grep -qiE "$1" "$log"; }

explain_failure() {
    local cause
    if logged "No space left|Disk quota"; then
        cause="the disk is full. It needs about 3 GB, here and in ${TMPDIR:-/tmp}."
    elif logged "CERTIFICATE_VERIFY_FAILED|SSLError"; then
        cause="the package index's certificate was refused. Behind a proxy, name its certificate in PIP_CERT."
    elif logged "ConnectionError|ProxyError|timed out|Connection broken|IncompleteRead|incomplete-download"; then
        cause="the package index cannot be reached. Check the network, and run the same command again."
    elif logged "No matching distribution"; then
        cause="there is no $(sed -n 's/.*No matching distribution found for //p' "$log" | tail -1)"
        cause+=" for $("$venv/bin/python" -V) on $(uname -sm). PYTHON can name another Python; delete $venv first."
    else
        cause=$(grep -iE "^ *error" "$log" | tail -1 || tail -1 "$log")
    fi
    fail "$cause (pip's output is in $log)"
}

# Only on Linux does the usual torch bring CUDA.
wants_cpu_torch() { [[ $(uname -s) == Linux ]] && ! nvidia-smi -L >/dev/null 2>&1; }

# Whether an address answers within a few seconds. pip itself would go on trying for minutes.
answers() {
    "$venv/bin/python" - "$1" 2>/dev/null <<'END'
import os, sys, threading, urllib.request
threading.Timer(5, os._exit, [1]).start()
try:
    urllib.request.urlopen(sys.argv[1])
    os._exit(0)
finally:
    os._exit(1)
END
}

# The tested torch goes first, or pip would take the newest in the range. Where it has no build, pip chooses later.
install_torch() {
    local cpu_build="torch==$tested_torch+cpu"
    if wants_cpu_torch; then
        pip_install --no-deps --retries 1 "$cpu_build" && return # pip's own sources may have it
        if answers "$cpu_index/torch/"; then
            pip_install --no-deps --index-url "$cpu_index" "$cpu_build" && return
            logged "No matching distribution" || return
        fi
        echo "  The CPU build is not to be had from $cpu_index. Taking the usual one, with about 3 GB of CUDA."
    fi
    pip_install --no-deps "torch==$tested_torch" || { logged "No matching distribution" && ! logged "Retrying"; }
}

install_package() {
    local extra=$1 target=$root each status=0
    refuse_other_systems
    echo "Setting up $venv. This takes a few minutes, once."
    # After an interruption, a half-written library may look installed.
    if [[ -e $venv/.installing ]] || ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        make_environment
    fi
    [[ $extra == base ]] || target+="[$extra]"
    touch "$venv/.installing"
    trap 'exit 130' INT TERM
    if ! "$venv/bin/python" -m pip show --quiet torch 2>/dev/null; then
        echo "Installing PyTorch"
        install_torch || status=$?
    fi
    if ((!status)); then
        echo "Installing the other libraries"
        pip_install --editable "$target" || status=$?
    fi
    if ((status)); then
        # If pip gave up by itself and had room to, what worked before still does.
        ((status > 128)) || logged "No space left" || rm "$venv/.installing"
        explain_failure
    fi
    for each in base "$extra"; do stamp >"$venv/.installed-$each"; done
    [[ $extra != dev ]] || stamp >"$venv/.installed-app"
    rm "$venv/.installing"
    echo "Set-up is done."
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
