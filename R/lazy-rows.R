# The SQL for the usable rows of one series.

# A checked column. Tests for what the profile has ruled out would only slow the scans.
remote_column <- function(input, stand_in) {
  if (is.null(stand_in)) {
    return(NULL)
  }
  alias <- attr(stand_in, "alias")
  field <- input$lazy$values[[alias]]
  complete <- !has_remote_missing(input, alias) && is.numeric(field$type)
  if (complete) sql_cast(field$raw, input$lazy$engine$double) else field$sql
}

remote_fact <- function(source, alias, fact) {
  source$profile[[paste(alias, fact)]]
}

has_remote_missing <- function(input, alias) {
  sum(remote_fact(input$lazy, alias, "known")) < sum(input$lazy$profile$rows)
}

has_remote_logits <- function(input) {
  !is.null(input$lazy$values$z1)
}

remote_prediction <- function(input, stand_in) {
  p <- remote_column(input, stand_in)
  ends <- remote_range(input, stand_in)
  if (input$outcome == "numbers" || (ends[[1]] >= 0 && ends[[2]] <= 1)) {
    return(p)
  }
  sprintf("(CASE WHEN %s < 0 THEN 0 WHEN %s > 1 THEN 1 ELSE %s END)", p, p, p)
}

remote_range <- function(input, stand_in) {
  fact <- \(name) remote_fact(input$lazy, attr(stand_in, "alias"), name)
  range(fact("min"), fact("max"), na.rm = TRUE)
}

# The condition that the outcome is the level with this code.
remote_is_level <- function(input, code) {
  labels <- input$lazy$labels
  if (is.null(labels$sql)) {
    return(paste(input$lazy$values$truth$sql, "=", code))
  }
  values <- labels$values[labels$codes == code]
  if (length(values) == 0) "1 = 0" else sprintf("%s IN (%s)", labels$sql, sql_list(values))
}

# The conditions under which a row has all that a model needs.
remote_usable <- function(input, series) {
  source <- input$lazy
  labels <- source$labels
  aliases <- c(
    intersect(
      c(if (is.null(labels$sql)) "truth", "weights", "counts", "along"),
      names(source$values)
    ),
    vapply(series$model_columns, attr, "", "alias")
  )
  aliases <- Filter(\(alias) has_remote_missing(input, alias), aliases)
  c(
    sprintf("%s IS NOT NULL", vapply(source$values[aliases], `[[`, "", "sql")),
    if (isTRUE(labels$missing)) sprintf("%s IN (%s)", labels$sql, sql_list(labels$values))
  )
}

# The columns whose sums tell one sample of the rows from another of the same size.
checked_columns <- function(input, series) {
  total <- \(fact) sum(remote_fact(input$lazy, "truth", fact))
  has_sum <- total("known") > 0 && total("texts") == 0
  list(
    check_p = series$model_columns[[1]],
    check_y = if (has_sum) structure(NA, alias = "truth")
  )[c(TRUE, has_sum)]
}

# A subquery with the prediction `p`, the outcome `y`, the value `x` that is
# binned, any weight `w` and count `c`, and the groups' keys as text. Losses
# need any logit `z`, and a classifier's need the chance `q` of the true class,
# and two sums over the classes.
remote_rows <- function(input, series, with_losses = FALSE) {
  source <- input$lazy
  indicator <- \(condition) {
    sql_cast(sprintf("CASE WHEN %s THEN 1 ELSE 0 END", condition), source$engine$double)
  }
  where <- remote_usable(input, series)
  losses <- NULL
  if (is.null(series$model_codes)) {
    p <- remote_prediction(input, series$estimate)
    y <- if (is.null(series$level)) {
      remote_column(input, series$truth)
    } else {
      indicator(remote_is_level(input, series$level))
    }
  } else {
    classes <- vapply(series$model_columns, \(column) remote_prediction(input, column), "")
    p <- sprintf("%s(%s)", source$engine$greatest, sql_list(classes))
    if_top <- \(values) {
      paste("CASE", paste("WHEN", classes, "=", p, "THEN", values, collapse = " "), "END")
    }
    is_true <- vapply(series$model_codes, \(code) remote_is_level(input, code), "")
    y <- if_top(indicator(is_true))
    over_classes <- \(terms) paste0("(", terms, ")", collapse = " + ")
    losses <- if (with_losses) {
      c(
        q = paste("CASE", paste("WHEN", is_true, "THEN", classes, collapse = " "), "ELSE 0 END"),
        squares = over_classes(vapply(classes, \(p) sql_product(source$engine, c(p, p)), "")),
        entropy = over_classes(paste(classes, "*", sql_surprise(classes, source$engine)))
      )
    }
    where <- c(
      where,
      if (!is.null(series$class)) paste(if_top(series$model_classes), "=", series$class)
    )
  }
  weight <- remote_column(input, input$weights)
  if (!is.null(weight) && input$weight_unit != 1) {
    weight <- paste(weight, "/", sql_number(input$weight_unit))
  }
  columns <- c(
    x = remote_column(input, input$along) %||% p,
    p = p,
    z = if (with_losses && has_remote_logits(input)) {
      source$values[[sub("p", "z", attr(series$estimate, "alias"))]]$sql
    },
    y = y,
    w = weight,
    c = remote_column(input, input$counts),
    losses
  )
  # A checksum of a column that is summed anyway costs nothing.
  checked <- vapply(checked_columns(input, series), \(column) remote_column(input, column), "")
  columns <- c(columns, checked[!checked %in% columns])
  own <- rev(columns)
  list(
    columns = names(columns),
    checksums = set_names(sprintf("SUM(%s)", names(own)[match(checked, own)]), names(checked)),
    query = sql_select(c(columns, source$spellings), source$from, where)
  )
}

# Gives each of the `rows` the `values` of its group, which are SQL with an element for each group.
join_groups <- function(input, rows, values) {
  source <- input$lazy
  own <- set_names(paste0("r.", rows$columns), rows$columns)
  if (is.null(input$groups)) {
    return(list(query = sql_select(c(own, unlist(values)), sql_subquery(rows$query, "r"))))
  }
  keys <- names(source$spellings)
  texts <- vctrs::new_data_frame(lapply(source$profile[keys], \(text) {
    sql_text(source$engine, text)
  }))
  # A missing key and an empty one have the same text, and are the same group.
  first <- vctrs::vec_unique_loc(texts)
  groups <- remote_groups(input)[first]
  from <- paste(
    sql_subquery(rows$query, "r"),
    "LEFT JOIN cb_groups g ON",
    sql_and(sprintf("r.%s = g.%s", keys, keys))
  )
  list(
    with = sql_values(
      source$engine,
      "cb_groups",
      c(vec_slice(texts, first), lapply(values, `[`, groups))
    ),
    query = sql_select(c(own, set_names(paste0("g.", names(values)), names(values))), from)
  )
}

# A fact from the profile for each group, combined by `combine` where the engine saw several.
group_fact <- function(input, stand_in, fact, combine) {
  values <- remote_fact(input$lazy, attr(stand_in, "alias") %||% "", fact) %||%
    (0 * input$lazy$profile$rows)
  found <- vapply(
    split(values, remote_groups(input)),
    \(x) if (all(is.na(x))) 0 else combine(x, na.rm = TRUE),
    0
  )
  unname(found)
}

group_mean <- function(input, stand_in) {
  group_fact(input, stand_in, "sum", sum) / pmax(group_fact(input, stand_in, "known", sum), 1)
}

# The sum over cases of their weight to the power `j`, times the `factors`.
sql_power <- function(input, j, factors = NULL) {
  term <- sql_product(
    input$lazy$engine,
    c(if (!is.null(input$counts)) "c", if (!is.null(input$weights)) rep("w", j), factors)
  )
  if (term == "1") "COUNT(*)" else sprintf("SUM(%s)", term)
}

sql_weighted <- function(input, factors) {
  sql_power(input, 1, factors)
}

# The sums of w^j d^k for each `k`, named "w<j>d<k>", where d is the `distance`.
sql_powers <- function(input, j, k, distance, counted = NULL) {
  # Zeros and ones are their own powers.
  most <- if (distance == "y" && input$outcome == "events") 1 else Inf
  sums <- vapply(k, \(k) sql_power(input, j, c(counted, rep(distance, min(k, most)))), "")
  set_names(sums, sprintf("w%dd%d", j, k))
}

# The sums of `Moments` in the core for a variable's `distance` from its centre.
sql_spread <- function(input, prefix, distance) {
  sums <- c(
    sql_power(input, 0),
    sql_powers(input, 1, 0:1, distance),
    sql_powers(input, 2, 0:2, distance)
  )
  own <- paste0(prefix, c("_sum", "_cross", "_square"))
  set_names(sums, c("n", "weight", own[[1]], "weight_squared", own[2:3]))
}

# The sums that show whether the weights go with the outcomes.
sql_weighting <- function(input) {
  if (is.null(input$weights)) {
    return(NULL)
  }
  event <- if (input$outcome == "events") "y" else "(CASE WHEN y <> 0 THEN 1 ELSE 0 END)"
  c(
    events = sql_power(input, 0, event),
    events_weighted = sql_power(input, 1, event),
    if (input$outcome == "numbers") {
      c(
        sizes = sql_power(input, 0, "ABS(y - p)"),
        sizes_square = sql_power(input, 0, c("(y - p)", "(y - p)")),
        sizes_weighted = sql_power(input, 1, "ABS(y - p)")
      )
    }
  )
}
