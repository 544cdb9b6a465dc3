name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        targets:
          - lint verify
          - test
          - faults
          - test-adapters
          - test-outside
          - test-gateways test-signin test-console test-browser
          - test-upgrade
          # The parts of test-slow
          - test-race
          - test-mutants
          - matrix
          - test-clients test-spring
          - test-keycloak test-fuzz
          - test-django-versions test-outside-postgres
          - test-spring-adapter-slow test-spring-boot4
          - test-install
          - test-released-names test-released-adapters
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # test-install derives a module version from the history, and other targets build the release
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: Allow Chromium its sandbox
        if: contains(matrix.targets, 'test-browser')
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: make ${{ matrix.targets }}

  kubernetes:
    name: make e2e-kube
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the test upgrades from the release
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: make e2e-kube-images ARCHS=amd64
      - uses: helm/kind-action@v1
        with:
          cluster_name: e2e
      - run: for image in dist/*.tar bin/e2e/*.tar; do kind load image-archive "$image" --name e2e; done
      - run: make e2e-kube KUBE_CONTEXT=kind-e2e
