is_lazy <- function(data) {
  inherits(data, c("tbl_lazy", "ArrowObject", "arrow_dplyr_query"))
}
