# shellcheck shell=bash
# The package as users install it, in a new environment outside the checkout.

test_package() {
    local folder=$SCRATCH/package source
    new_folder "$folder"
    cd "$folder" || return
    "$VENV/bin/python" -m venv venv
    git clone --quiet "$CLONE" source
    venv/bin/pip wheel --no-deps --wheel-dir dist ./source
    rm -rf source
    for source in dist/fcbiotype-*.whl "git+file://$CLONE"; do
        venv/bin/pip install --no-compile --constraint "$CLONE/constraints.txt" "$source"
        venv/bin/fcbiotype-demo demo "${COHORT_SIZE[@]}"
        test -s demo/out/group.html
        venv/bin/fcbiotype-slurm demo/fmriprep demo/out --status
        report "fcbiotype-demo ran, installed from $source"
        venv/bin/pip uninstall --yes fcbiotype
        rm -r demo
    done
    rm -r venv
}
