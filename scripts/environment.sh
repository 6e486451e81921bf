# Sourced by scripts/sc and scripts/test, with $root set to the checkout.

say() { printf '%s\n' "$*" >&2; }
die() { say "sc: $*"; exit 1; }

# Asks first, unless this is root. Fails if the answer is no, or there is nobody to ask.
agreed() {
    [ "$(id -u)" = 0 ] && return 0
    [ -t 0 ] && [ -t 2 ] || return 1
    printf '%s [Y/n] ' "$1" >&2
    read -r answer
    case $answer in "" | [Yy]*) return 0 ;; *) return 1 ;; esac
}

install_packages() {
    agreed "Install $* with sudo?" || return 1
    say "Installing $* ..."
    sudo=sudo
    [ "$(id -u)" != 0 ] || sudo=
    if command -v apt-get >/dev/null; then
        $sudo apt-get update -qq </dev/null >&2
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" \
            </dev/null >/dev/null
    elif command -v dnf >/dev/null; then
        $sudo dnf install -y -q "$@" </dev/null >&2
    elif command -v pacman >/dev/null; then
        $sudo pacman -S --needed --noconfirm "$@" </dev/null >&2
    else
        return 1
    fi
}

find_python() {
    for candidate in python3 python3.14 python3.13 python3.12 \
        "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[2-9]*/bin/python3; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then
            printf '%s\n' "$candidate"
            return
        fi
    done
    return 1
}

# Prints the path of uv. A machine without one gets the pinned one, from any Python that it has.
find_uv() {
    command -v uv && return
    own="${XDG_CACHE_HOME:-$HOME/.cache}/sandcastle/uv"
    if [ ! -x "$own/bin/uv" ]; then
        python3 -m pip --version >/dev/null 2>&1 || install_packages python3-pip || return 1
        python3 -m pip install --quiet --disable-pip-version-check --upgrade --target "$own" \
            --require-hashes --requirement "$root/host_agent/pins/uv.txt" </dev/null >&2 || return 1
    fi
    printf '%s\n' "$own/bin/uv"
}

# For the tests: the oldest Python that is supported, built with optimisation, which pyenv's is not.
conda_python() {
    own="${XDG_CACHE_HOME:-$HOME/.cache}/sandcastle/python-3.12"
    if ! "$own/bin/python" -c 'import ensurepip, ssl' 2>/dev/null; then
        command -v micromamba >/dev/null || return 1
        rm -rf "$own"
        micromamba create --quiet --yes --prefix "$own" --override-channels --channel conda-forge \
            python=3.12 </dev/null >&2 || return 1
    fi
    printf '%s\n' "$own/bin/python"
}

make_venv() {
    python=$({ [ "$1" = dev ] && conda_python; } || find_python) || python=
    # Debian packages venv apart from Python, and Python projects in a bubblewrap sandbox need it too.
    if [ "$python" = python3 ] && command -v apt-get >/dev/null && ! python3 -c 'import ensurepip' 2>/dev/null; then
        install_packages python3-venv || true
    fi
    [ -z "$python" ] || ! "$python" -m venv --clear "$root/.venv" >/dev/null 2>&1 || return 0
    rm -rf "$root/.venv"
    uv=$(find_uv) && "$uv" venv --quiet --no-project --seed --python "${python:->=3.12}" "$root/.venv" >&2 ||
        die "Python 3.12 or later is needed, and uv could not get one. Install it, and run this again."
}

# Whether .venv holds what requirements/$1.txt locks, for this checkout where it is now.
venv_is_current() {
    [ -x "$root/.venv/bin/python" ] && [ "$(cat "$root/.venv/checkout" 2>/dev/null)" = "$root" ] &&
        cmp -s "$root/requirements/$1.txt" "$root/.venv/$1.txt"
}

update_venv() {
    say "Setting up $root/.venv, which takes a minute or two ..."
    [ -x "$root/.venv/bin/python" ] && [ "$(cat "$root/.venv/checkout" 2>/dev/null)" = "$root" ] || make_venv "$1"
    "$root/.venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --require-hashes \
        --requirement "$root/requirements/$1.txt" </dev/null >&2 ||
        die "The dependencies could not be installed. Check the network, and run this again."
    printf '%s\n' "$root" >"$root/.venv/checkout"
    site=$("$root/.venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    cp "$root/.venv/checkout" "$site/sandcastle.pth"
    cp "$root/requirements/$1.txt" "$root/.venv/$1.txt"
}
