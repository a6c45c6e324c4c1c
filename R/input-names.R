# Text as labels, and which level of the outcome a name stands for.

# Whether labels are ASCII without spaces or the `others`. Most are, and need no pattern.
are_plain <- function(x, others = "") {
  is.character(x) && core_are_plain(x, others)
}

# An accent may be one character or two, and files from a Mac often have two.
normal_text <- function(x) {
  x <- valid_text(x)
  accented <- which(Encoding(x) == "UTF-8")
  if (length(accented) > 0) {
    x[accented] <- utf8::utf8_normalize(x[accented])
  }
  x
}

# The same, but keys with invalid bytes stay as they are.
normalize_keys <- function(x) {
  valid <- which(validUTF8(x) | Encoding(x) == "latin1")
  replace(x, valid, normal_text(x[valid]))
}

trim <- function(x) {
  if (are_plain(x)) x else trimws(x, whitespace = "[\\h\\v]")
}

as_level <- function(x) {
  if (is.numeric(x)) {
    formatC(x, format = "fg", digits = 15, width = 1, decimal.mark = ".")
  } else {
    as.character(x)
  }
}

class_stems <- function(names) {
  sub("^(\\.pred_|prob\\.)", "", normal_text(names), perl = TRUE)
}

# The level that each name stands for, or NA.
named_levels <- function(names, levels) {
  # Every prefix and every mark of make.names() has one of these.
  if (are_plain(names, ".X")) {
    return(match_level(names, levels))
  }
  stems <- class_stems(names)
  if ("X0" %in% names) {
    stems <- sub("^X([0-9]+)$", "\\1", stems, perl = TRUE)
  }
  found <- match(names, levels)
  found[is.na(found)] <- match_level(stems[is.na(found)], levels)
  if (anyNA(found)) {
    # read.csv() and data.frame() change names so. X1 and X2 could be anything.
    has_prefix <- stems != normal_text(names)
    for (prefix in c("", "a")) {
      changed <- substring(make.names(paste0(prefix, levels)), nchar(prefix) + 1)
      is_number <- grepl("^X[0-9]+$", changed, perl = TRUE)
      changed[is_number | changed %in% changed[duplicated(changed)]] <- NA
      rows <- is.na(found) & (has_prefix | prefix == "")
      found[rows] <- match(stems[rows], changed, incomparables = NA)
    }
  }
  found
}

# 0 and 1 are also FALSE and TRUE.
match_level <- function(labels, levels) {
  found <- match(labels, levels)
  if (anyNA(found) && any(labels %in% truth_values) && all(levels %in% truth_values)) {
    found[is.na(found)] <- match(as_truth_value(labels[is.na(found)]), as_truth_value(levels))
  }
  found
}

truth_values <- c(
  c("0", "FALSE", "False", "false", "0.0", "FALSE."),
  c("1", "TRUE", "True", "true", "1.0", "TRUE.")
)

as_truth_value <- function(labels) {
  match(labels, truth_values) > length(truth_values) / 2
}

# A different level for each name, or NULL.
affixed_levels <- function(names, levels) {
  numbers <- sub("^[^0-9]+(?=[0-9]+$)", "", valid_text(names), perl = TRUE)
  stems <- without_affixes(names)
  as_h2o <- match(names, make.names(sub("^(-?[0-9])", "p\\1", levels, perl = TRUE)))
  for (found in list(match_level(numbers, levels), match(stems, without_affixes(levels)), as_h2o)) {
    if (!anyNA(found) && anyDuplicated(found) == 0) {
      return(found)
    }
  }
}

# Names less the start and the end that all of them share.
without_affixes <- function(names) {
  names <- valid_text(names)
  is_shared <- \(parts) all(nchar(names) > 1) && all(parts == parts[[1]])
  while (is_shared(substring(names, nchar(names)))) {
    names <- substring(names, 1, nchar(names) - 1)
  }
  while (is_shared(substring(names, 1, 1))) {
    names <- substring(names, 2)
  }
  names
}
