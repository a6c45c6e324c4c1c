# sparklyr 1.9 needs an older dbplyr than the main environment has.
channels:
  - conda-forge
dependencies:
  - r-base=4.5
  - r-sparklyr
  - r-dbplyr=2.5
  - pyspark=3.5
  - openjdk=17
  - r-ggplot2
  - r-testthat
  - r-withr
  - r-bit64
