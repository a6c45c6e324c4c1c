# The peers that are written in Python. `make bench` builds this in .env-python.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - dcurves
      - fast-histogram
      - numba
      - polars
      - pyarrow
      - rapidstats
      - scoringrules
