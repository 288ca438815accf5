# Everything that scripts/run and scripts/test need, for machines where you are not root:
#   micromamba create -f environment.yml && micromamba activate lfx
# Concurrency Kit is left out, so the ck queues are missing. See docs/install.md.
name: lfx
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - binutils # the compilers bring no plain ar or readelf
  - meson >=1.0
  - ninja
  - pkg-config
  - liburcu
  - libhwloc >=2.5
  - libxml2-devel # hwloc's pkg-config file requires it
  - benchmark
  - jansson
  - zlib
  - nettle
  - tbb-devel
  - glib
  - cmocka
  - python >=3.11
  - numpy
  - scipy
  - matplotlib-base
  - jinja2
  - rich
  - pytest
  - pytest-timeout
  - pytest-xdist
  - hypothesis
