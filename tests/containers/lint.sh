# shellcheck shell=bash
# The files that describe the app to other programs.

test_lint() {
    cd "$CLONE" || return
    hadolint Dockerfile
    shellcheck containers/install.sh tests/containers/*.sh
    actionlint .github/workflows/*.yml
    cffconvert --validate
    "$VENV/bin/bosh" validate boutiques.json
}
