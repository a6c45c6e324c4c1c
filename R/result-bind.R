# Binding results. vctrs fills a common prototype with the tables' rows and shows us only the
# finished table, so a prototype remembers the tables that it stands for: its `pieces`.

pieces_of <- function(x) {
  attr(x, "pieces", exact = TRUE) %||% if (nrow(x) > 0) list(x)
}

# Keeps the class of `to` whatever the columns, since vctrs is still at work on them.
as_prototype <- function(x, to, pieces = pieces_of(to)) {
  structure(
    plain_tibble(x),
    class = setdiff(class(to), "grouped_df"),
    about = about(to),
    origin = list(calls = list(), rows = unknown_facts(nrow(x))),
    pieces = pieces
  )
}

#' @exportS3Method vctrs::vec_restore
vec_restore.calibins_result <- function(x, to, ...) {
  x <- NextMethod()
  pieces <- attr(to, "pieces", exact = TRUE)
  if (length(x) == 0 && length(to) == 0) {
    as_prototype(x, to)
  } else if (nrow(x) == 0) {
    empty <- restore_result(x, to, integer())
    if (inherits(empty, "calibins_result")) structure(empty, pieces = pieces_of(to)) else empty
  } else if (is.null(pieces) || all(is.na(x[["model"]]))) {
    restore_result(x, to, match_rows(x, to))
  } else {
    the$bound <- as_result(x, result_class(to), about(to), bound_origin(x, pieces), nrow(x))
  }
}

# The origin of the rows of `x`, which were taken from the `pieces`.
bound_origin <- function(x, pieces) {
  origins <- lapply(pieces, origin_of)
  part <- \(name) lapply(origins, `[[`, name)
  calls <- unlist(part("calls"), recursive = FALSE)
  call_ids <- as.vector(vctrs::vec_group_id(as.list(calls)))
  piece <- rep(seq_along(pieces), vapply(pieces, nrow, 0L))
  rows <- vctrs::vec_rbind(!!!part("rows"))
  rows$call <- call_ids[rows$call + cumsum(c(0L, lengths(part("calls"))))[piece]]

  class <- result_class(pieces[[1]])
  value <- result_classes[[class]]$value
  if (!identical(as.vector(x[[value]]), unlist(lapply(pieces, `[[`, value)))) {
    found <- match_rows(x, vctrs::vec_rbind(!!!lapply(pieces, plain_tibble)), class)
    rows <- vec_slice(rows, found)
    piece <- piece[found]
  }
  # A column that no piece had, and that names each, is the `.id`.
  added <- plain_tibble(x)[setdiff(names(x), unlist(lapply(pieces, names)))]
  names_pieces <- \(column) {
    length(pieces) > 1 && count_distinct(piece, column) == count_distinct(piece)
  }
  ids <- Filter(names_pieces, added)
  list(
    calls = calls[!duplicated(call_ids)],
    rows = rows,
    labels = unique(c(character(), names(ids), unlist(part("labels"))))
  )
}

#' @exportS3Method vctrs::vec_cbind_frame_ptype
vec_cbind_frame_ptype.calibins_result <- function(x, ...) {
  as_prototype(plain_tibble(x)[0], x)
}

#' @exportS3Method dplyr::dplyr_reconstruct
dplyr_reconstruct.calibins_result <- function(data, template) {
  # bind_rows() strips the attributes from what vctrs has just bound, and shows us its first table.
  bound <- the$bound
  the$bound <- NULL
  data <- dplyr::dplyr_reconstruct(data, without_class(template))
  if (inherits(bound, "calibins_result") && identical(plain_tibble(bound), plain_tibble(data))) {
    restore_result(data, bound)
  } else {
    restore_result(data, template, match_rows(data, template))
  }
}

ptype2_results <- function(x, y, ...) {
  common <- vctrs::tib_ptype2(plain_tibble(x), plain_tibble(y), ...)
  if (length(common) == 0) common else as_prototype(common, x, c(pieces_of(x), pieces_of(y)))
}

cast_results <- function(x, to, ...) {
  restore_result(vctrs::tib_cast(plain_tibble(x), plain_tibble(to), ...), x)
}

# vctrs does not look at inherited classes, so each class needs methods of its own.
#' @evalNamespace bind_directives()
bind_directives <- function() {
  pairs <- paste(names(result_classes), names(result_classes), sep = ".")
  c(
    sprintf("S3method(vctrs::vec_cast, %s, cast_results)", pairs),
    sprintf("S3method(vctrs::vec_ptype2, %s, ptype2_results)", pairs)
  )
}

#' @export
rbind.calibins_result <- function(...) {
  tables <- list(...)
  # A tibble has no row names and makes no factors, so these settings change nothing.
  settings <- setdiff(names(formals(rbind.data.frame)), "...")
  tables <- unname(tables[!names2(tables) %in% settings])
  bound <- vctrs::vec_rbind(!!!tables)
  the$bound <- NULL
  if (inherits(bound, "calibins_result")) {
    return(bound)
  }
  first <- Find(\(table) inherits(table, "calibins_result"), tables)
  restore_result(bound, first, match_rows(bound, first))
}
