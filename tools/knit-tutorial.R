# The tutorial needs data that is not ours and two minutes of fitting, so it is
# knitted here, and the result is committed and builds anywhere.

setwd("vignettes")
unlink(Sys.glob("figures/tutorial-*.png"))
knitr::knit("tutorial.Rmd.orig", "tutorial.Rmd", quiet = TRUE)
