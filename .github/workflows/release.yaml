name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  macos:
    strategy:
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.95"
      - run: make dist-macos
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/*.tar.gz

  publish:
    needs: macos
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      # cosign signs with this workflow's identity, so there is no key to keep.
      id-token: write
    defaults:
      run:
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.95"
          targets: aarch64-unknown-linux-gnu
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: release
          create-args: kubernetes-helm crane cosign syft
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: actions/download-artifact@v4
        with:
          path: target/macos
          merge-multiple: true
      - run: make cross-tools
      # Registries accept only names in lower case.
      - run: make release TAG="$GITHUB_REF_NAME" IMAGE_REPOSITORY="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/op-injector"
        env:
          GH_TOKEN: ${{ github.token }}
