# Finding new rows' keys among a fit's, and checking that a database makes those keys as R does.

read_new_groups <- function(columns, call) {
  # Labels that look alike are no error here: a row's repair must not depend on the other rows.
  columns <- lapply(columns, \(x) if (is_bare_character(x)) factor(x, unique(x)) else x)
  read_groups(column_fields(names(columns), "new_data", columns, call), "", call)
}

# The first of the `known` keys that has the value of each new one, whatever their types.
match_key <- function(new, known) {
  is_text <- \(x) is.character(x) || is.factor(x)
  is_number <- \(x) is.numeric(x) && !is.object(x)
  missing <- vctrs::vec_detect_missing(new)
  if (is_text(new) && is_number(known)) {
    new <- suppressWarnings(as.double(as.character(new)))
  } else if (inherits(new, "integer64") != inherits(known, "integer64")) {
    # Whole numbers are compared by their digits, since a double can't hold them all.
    digits <- \(x) {
      if (is_number(x)) {
        ifelse(x == trunc(x), sprintf("%.0f", x + 0), as_level(x))
      } else {
        as.character(x)
      }
    }
    new <- digits(new)
    known <- digits(known)
  }
  found <- if (!is_text(new) && !is_text(known)) {
    tryCatch(vctrs::vec_match(new, known), vctrs_error_incompatible_type = \(cnd) NULL)
  }
  as_text <- \(x) {
    replace(if (is_number(x)) as_level(x) else normalize_keys(as.character(x)), is.na(x), NA)
  }
  found <- found %||% vctrs::vec_match(as_text(new), as_text(known))
  replace(found, is.na(new) & !missing, NA)
}

most_checked_values <- 1e5

# Refuses unless `expr` leads to the same of the `known` values in R and, as its `lazy_key()`, in
# the database. The different values of its columns are fetched for that.
check_made_key <- function(expr, key, known, opened) {
  if (is_portable(expr, opened$mask) || vec_size(known) == 0) {
    return(NULL)
  }
  engine <- opened$engine
  names <- unique(variables_in(expr))
  aliases <- paste0("cb_", seq_along(names))
  sources <- set_names(lapply(names, \(name) expr(.data[[!!name]])), aliases)
  rows <- sql_subquery(render_query(engine, opened$table, c(sources, cb_key = key$call)))
  columns <- c(set_names(aliases), cb_found = sql_cases(key$tests("cb_key"), seq_along(known)))
  fetch <- function(where = NULL) {
    query <- sub("SELECT", "SELECT DISTINCT", sql_select(columns, rows, where), fixed = TRUE)
    run_query(engine, sprintf("%s LIMIT %.0f", query, most_checked_values))
  }
  found <- fetch()
  if (nrow(found) == most_checked_values) {
    found <- rbind(found, fetch(paste(aliases, "IS NULL", collapse = " OR ")))
    note("Checked `", as_label(expr), "` against R on only ", count_of(nrow(found), "value"), ".")
  }
  if (nrow(found) == 0) {
    return(NULL)
  }
  values <- set_names(found[aliases], names)
  problem <- "Can't check the database's {.code {as_label(expr)}} against R's."
  made <- rethrow(eval(expr, values, expression_home()), problem, engine$call)
  groups <- read_new_groups(list(key = made), engine$call)
  expected <- match_key(groups$keys$key, known)[groups$lookup][groups$codes]
  wrong <- which(!vctrs::vec_equal(expected, as.integer(found$cb_found), na_equal = TRUE))
  if (length(wrong) > 0) {
    fail(
      "The database does not compute {.code {as_label(expr)}} as R does, so rows would get another
       group's repair.",
      engine$call,
      x = "It differs for {list_values(describe_keys(vec_slice(values, wrong)), 3)}.",
      i = "Make the key a column of the table with {.fn dplyr::mutate}, and fit by that column. Or
           use {.fn dplyr::collect} first."
    )
  }
}

# Whether lazy-expressions.R gives `expr` R's meaning on every engine. Text may have a collation.
is_portable <- function(expr, mask) {
  if (!is.call(expr)) {
    return(TRUE)
  }
  parts <- as.list(expr)[-1]
  name <- call_name(expr) %||% ""
  is_text <- \(part) is.name(part) && is_text_column(list(type = mask[[as.character(part)]]))
  of_anything <- c("factor", "as.factor", "is.na", "as.Date", "year", "quarter", "month", "day")
  of_numbers <- c(
    c("(", "+", "-", "*", "/", "%%", "%/%", "abs", "floor", "ceiling", "c", "%in%"),
    c("==", "!=", "<", "<=", ">", ">=", "&", "|", "!", "ifelse", "if_else", "as.logical")
  )
  is_known <- (name %in% of_anything && length(parts) == 1) ||
    (name %in% of_numbers && !any(vapply(parts, is_text, NA)))
  is_known && all(vapply(parts, is_portable, NA, mask))
}
