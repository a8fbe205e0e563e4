name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install torch without CUDA, which the runner has no use for
        run: |
          python -m venv .venv
          .venv/bin/pip install --no-deps --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch
      - run: make lint test

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      matrix:
        torch: [default, cpu]
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: docker build --build-arg TORCH=${{ matrix.torch }} --build-arg "REVISION=$GITHUB_SHA" --tag fcbiotype .
      - name: Run both levels, with no home and no network
        run: |
          mkdir demo
          docker run --rm --network none --user "$(id -u):$(id -g)" --volume "$PWD/demo:/demo" \
            --entrypoint fcbiotype-demo fcbiotype /demo
          test -s demo/out/group.html
