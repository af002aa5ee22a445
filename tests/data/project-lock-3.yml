# The exact versions of this project, written by `cudaenv sync`. Commit this file.
format: 3
build-only: false
prepend-bin: false
components:
  cuda:
    version: 10.0.130
    flavour: runtime only
    fingerprint: 79202b08e5d6ab69c900ded21b007656
    packages:
    - cudatoolkit=10.0.130=h9ed11e1_13
always: true
packages:
  as-of: '2019-07-27'
  python: 3.7.3
  machine: x86_64
  inputs: 01caed98a9312398c7e32f1b533fbc7e
  options:
    file: requirements/gpu.txt
    extras:
    - plots
    python: '3.7'
    as-of: '2019-07-27'
  upgraded:
  - torch
  conda:
  - name: libffi
    version: 3.2.1
    build: he1b5a44_1007
    channel: conda-forge
    sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
  pip:
  - name: coco
    version: '2.0'
    index: default
    built: in the environment
    sha256:
    - bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
  - name: tools
    version: '1'
    address: git+https://example.org/lab/tools.git@main
    commit: 0123456789abcdef0123456789abcdef01234567
    built: in isolation
  - name: torch
    version: 1.7.1+cu101
    index: https://example.org/whl/cu101
    sha256:
    - cccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccc
