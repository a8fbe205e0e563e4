#!/bin/sh
# The install steps that the Dockerfile and Singularity.def share: install.sh STEP...
# They read the recipes' build arguments from the environment.
set -eu

SOURCE=$(cd "$(dirname "$0")/.." && pwd)
PREFIX=/opt/fcbiotype
export PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 DEBIAN_FRONTEND=noninteractive
umask 022 # the image must serve any user

pip_install() {
    "$PREFIX/bin/pip" install --progress-bar off --constraint "$SOURCE/constraints.txt" "$@"
}

compiler() {
    # dtaidistance has no arm64 wheel.
    [ "$(uname -m)" = x86_64 ] || echo gcc libc6-dev python3-dev
}

install_python() {
    # A build without root rights has one user id, so apt cannot switch to its own user.
    apt-get -o APT::Sandbox::User=root update
    # shellcheck disable=SC2046 # one word for each package
    apt-get -o APT::Sandbox::User=root install --yes --no-install-recommends ca-certificates python3 python3-venv $(compiler)
    apt-get clean
    rm -rf /var/lib/apt/lists/*
    python3 -m venv "$PREFIX"
}

install_dependencies() {
    if [ "$TORCH" != default ]; then
        # Only torch itself comes from this index, which holds old copies of other packages.
        pip_install --no-deps --index-url "$TORCH_INDEX/$TORCH" "$(grep '^torch==' "$SOURCE/constraints.txt")+$TORCH"
    fi
    python3 - "$SOURCE/setup.cfg" > "$PREFIX/requirements.txt" <<'PYTHON'
import configparser, sys
setup = configparser.ConfigParser()
setup.read(sys.argv[1])
print(setup["options"]["install_requires"])
PYTHON
    pip_install --requirement "$PREFIX/requirements.txt"
}

build_wheel() {
    chmod -R a+rX "$SOURCE" # a wheel keeps the modes of a clone made under a strict umask
    "$PREFIX/bin/pip" wheel --no-deps --wheel-dir "$SOURCE/dist" "$SOURCE"
}

install_app() {
    pip_install --no-index "$SOURCE"/dist/fcbiotype-*.whl
}

install_atlases() {
    [ "$ATLASES" != none ] || return 0
    set -- "$PREFIX/atlases"
    [ "$ATLAS_SOURCE" = official ] || set -- "$@" --source "$ATLAS_SOURCE"
    # shellcheck disable=SC2086 # one word for each name
    [ "$ATLASES" = all ] || set -- "$@" --atlases $ATLASES
    (cd "$SOURCE" && "$PREFIX/bin/fcbiotype-atlases" "$@")
}

for step in "$@"; do
    case $step in
        python) install_python ;;
        dependencies) install_dependencies ;;
        wheel) build_wheel ;;
        app) install_app ;;
        atlases) install_atlases ;;
        *) echo "Unknown step '$step'. The steps are: python dependencies wheel app atlases." >&2 && exit 2 ;;
    esac
done
