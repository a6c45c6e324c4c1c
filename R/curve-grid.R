# Curves that were evaluated at different predictions, on one grid.

# About `size` of the predictions in a list of them, spread by rank and by value within `ends`.
common_grid <- function(predicted, ends = c(-Inf, Inf), size = 200) {
  all <- sort(unique(unlist(predicted, use.names = FALSE)))
  all <- all[all >= ends[[1]] & all <= ends[[2]]]
  if (length(all) <= size) {
    return(all)
  }
  by_value <- findInterval(seq(all[[1]], all[[length(all)]], length.out = size / 2), all)
  all[sort(unique(c(round(seq(1, length(all), length.out = size / 2)), by_value)))]
}

# Lines between the points, whose `x` rises, and level beyond them.
interpolate <- function(x, y, at) {
  if (length(x) == 1) {
    return(rep(y, length(at)))
  }
  before <- findInterval(at, x, all.inside = TRUE)
  share <- pmin.int(pmax.int((at - x[before]) / (x[before + 1] - x[before]), 0), 1)
  # A missing neighbour does not touch a point itself.
  ends <- list(y[before + (share == 1)], y[before + (share > 0)])
  ends[[1]] + share * (ends[[2]] - ends[[1]])
}
