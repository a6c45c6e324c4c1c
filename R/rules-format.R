#' @export
print.calibins_rule <- function(x, ...) {
  rules <- as_rules(x, FALSE, current_env())
  text <- describe_rules(rules)
  if (x$method == "width" && is.null(x$range)) {
    text <- sub("the data's range", "the default range", text, fixed = TRUE)
  }
  writeLines(paste("<binning rule>", text))
  invisible(x)
}

rule_count <- function(rule) {
  if (is.null(rule[["n"]])) "cube-root" else sprintf("%.0f", rule[["n"]])
}

rule_kind <- function(rule) {
  switch(
    rule$method,
    quantile = "equal-count",
    width = "equal-width",
    breaks = "custom",
    levels = "level"
  )
}

rule_details <- function(rule) {
  c(
    edges = switch(
      rule$method,
      quantile = "",
      width = if (is.null(rule$range)) {
        "over the data's range"
      } else {
        paste("from", paste(format_places(rule$range, 7), collapse = " to "))
      },
      breaks = paste("with edges", list_edges(rule$breaks)),
      levels = ""
    ),
    ends = switch(
      rule$ties %||% rule$closed,
      keep = "ties kept together",
      split = "ties split by row order",
      right = "closed on the right",
      left = "closed on the left"
    ),
    min_n = if (rule$min_n > 1) paste("at least", count_of(rule$min_n, "case")) else ""
  )
}

list_edges <- function(edges, most = 8) {
  if (!is_temporal_value(edges)) {
    return(list_values(signif(edges, 7), most))
  }
  shown <- format_places(utils::head(edges, most), 7)
  list_values(c(shown, character(length(edges) - length(shown))), most, FALSE)
}

join_details <- function(details) {
  paste(details[nzchar(details)], collapse = ", ")
}

# What a report must say about the rules. Those alike but for their count share a phrase.
describe_rules <- function(rules) {
  kinds <- vapply(rules, rule_kind, "")
  details <- vapply(rules, \(rule) join_details(rule_details(rule)), "")
  alike <- split(seq_along(rules), vctrs::vec_group_id(paste(kinds, details)))
  phrase <- function(i) {
    if (rules[[i[[1]]]]$method == "levels") {
      return("a bin for each level")
    }
    counts <- paste(vapply(rules[i], rule_count, ""), collapse = ", ")
    noun <- if (counts == "1") "bin," else "bins,"
    paste(counts, kinds[[i[[1]]]], noun, details[[i[[1]]]])
  }
  vapply(alike, phrase, "", USE.NAMES = FALSE)
}

# Panel titles: "10 bins", with only as much more as tells the rules apart.
rule_labels <- function(rules) {
  counts <- if (length(rules) == 1) rule_count(rules[[1]]) else vapply(rules, rule_count, "")
  nouns <- c("bins", "bin")[1 + (counts == "1")]
  if (length(rules) == 1) {
    return(paste(counts, nouns))
  }
  kinds <- vapply(rules, rule_kind, "")
  details <- vapply(rules, rule_details, character(3))
  labels <- if (all(kinds == kinds[[1]])) paste(counts, nouns) else paste(counts, kinds, nouns)
  for (i in seq_along(rules)) {
    differs <- rowSums(details[, kinds == kinds[[i]], drop = FALSE] != details[, i]) > 0
    labels[[i]] <- join_details(c(labels[[i]], details[differs, i]))
  }
  make.unique(labels, sep = " #")
}

# sprintf() and as.character() do not follow `options(OutDec)`.
with_decimal_mark <- function(text) {
  sub(".", getOption("OutDec"), text, fixed = TRUE)
}
