# The curves that a validation keeps beside its table.

# The points of the curves behind these `rows` of a `read_result()`, each with its row as `source`.
validated_curves <- function(result, rows) {
  none <- vctrs::data_frame(source = 0L, is_corrected = NA, predicted = 0, observed = 0)[0, ]
  of_call <- function(index) {
    curves <- result$calls[[index]]$curves
    if (length(curves) == 0) {
      return(NULL)
    }
    own <- which(rows & result$facts$call == index)
    keys <- c("group", "series")
    found <- vctrs::vec_locate_matches(result$facts[own, keys], curves[keys], no_match = "drop")
    vctrs::data_frame(
      source = own[found$needles],
      vec_slice(curves, found$haystack)[names(none)[-1]]
    )
  }
  vctrs::vec_rbind(none, !!!lapply(seq_along(result$calls), of_call))
}
