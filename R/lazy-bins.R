# Exact bins from a database, without a sort.
#
# The first scan sums the moments of each cell of a histogram. The core says
# which cells straddle a cut of any rule, and the next scan divides just those.
# When none is left, the core merges the cells into bins as it does in memory.
#
# A later scan finds its rows by joining on the cells of the scans before it.
# It never compares a value with an edge, so no rounding can lose a row.

# About how many cells one scan may return.
cell_budget <- 150000
most_remote_cuts <- 1e5
most_first_cells <- 24576
# So many cells tell nearly all values apart.
finest_cells <- 2^28
# A cell with more than this share of its parent's rows is crowded.
crowded_share <- 1 / 8

lazy_bins <- function(study, rules, columns) {
  tiers <- lazy_tiers(study, rules)
  found <- core_merge_tiers(study, tiers, task_ends(tiers), rules, columns)
  table <- from_core(found, study$call, rules)
  table[] <- lapply(table, `[`, order(table$group, table$series))
  table
}

# `divides(tiers)` marks any more that must be divided than the rules do. The first scan has so
# many `cells` in each group, and `more` are further aggregates.
lazy_tiers <- function(study, rules, divides = \(tiers) FALSE, cells = NULL, more = NULL) {
  groups <- group_count(study)
  cases <- max(study$about$used) / groups
  cuts <- sum(vapply(rules, \(rule) rule[["n"]] %||% cases^(1 / 3), 0))
  # This many cells make the first scan about as large as the second.
  balanced <- sqrt(study$rows / groups * cuts)
  cells <- cells %||% ceiling(max(min(balanced, most_first_cells, cell_budget / groups), 8))
  aggregates <- c(cell_aggregates(study), more)
  tick <- track_progress("Scanning the table")
  tiers <- lapply(seq_along(study$series), function(series) {
    series_tiers(study, series, rules, divides, cells, aggregates, tick)
  })
  check_top_labels(study, vapply(tiers, \(cells) sum(cells$n), 0))
  vctrs::vec_rbind(!!!tiers)
}

# Each of the `tiers` so far holds other values, so a group's bins are counted up to its tiers.
check_remote_bins <- function(tiers, rules, call) {
  if (nrow(tiers) * length(rules) <= most_remote_cuts) {
    return(NULL)
  }
  cases <- as.vector(rowsum(tiers$n, tiers$group))
  if (count_possible_bins(rules, cases, vctrs::vec_unrep(tiers$group)$times) > most_remote_cuts) {
    fail("There would be more than 100,000 bins per model, the limit for a database table.", call)
  }
}

task_ends <- function(tiers) {
  cumsum(vctrs::vec_unrep(tiers[c("group", "series")])$times)
}

series_tiers <- function(study, index, rules, divides, cells, aggregates, tick) {
  series <- study$series[[index]]
  rows <- remote_rows(study, series)
  first <- first_parents(study, series, cells)
  first$logarithmic <- crowds_at_zero(study, series, rows, first)
  generations <- list(first)
  tiers <- NULL
  repeat {
    parents <- generations[[length(generations)]]
    children <- scan_cells(study, rows, generations, aggregates)
    check_inside(children, generations, study)
    if (length(generations) == 1) {
      check_totals(study, series, sum(children$n), children)
    } else {
      check_children(children, parents, study)
      # Rounding noise must not make a cell overlap its parent's neighbours.
      within <- \(x) pmin(pmax(x, parents$min[children$parent]), parents$max[children$parent])
      children[c("min", "max")] <- lapply(children[c("min", "max")], within)
    }
    if (nrow(children) == 0) {
      return(NULL)
    }
    tick()
    children$series <- index
    children$newest <- TRUE
    tiers <- vctrs::vec_rbind(tiers, children)
    tiers <- vec_slice(tiers, order(tiers$group, tiers$min))
    check_remote_bins(tiers, rules, study$call)
    straddles <- from_core(
      core_straddling(tiers, task_ends(tiers), rules),
      study$call,
      rules
    ) ==
      1
    straddles <- straddles | divides(tiers)
    open <- tiers$newest & (straddles | tiers$imprecise)
    if (!any(open)) {
      return(tiers)
    }
    generations <- c(
      generations,
      list(next_parents(vec_slice(tiers, open), straddles[open], study, length(generations)))
    )
    tiers <- vec_slice(tiers, !open)
    tiers$newest <- rep(FALSE, nrow(tiers))
  }
}

# A parent is divided into `cells` of equal width from `min` to `max`, or of
# equal width on a signed log scale. Its cells' sums are taken about its centres.
first_parents <- function(study, series, cells) {
  database <- study$database
  key <- study$along %||% series$estimate
  centres <- if (is_centred(study)) group_centres(database, series) else list(y = 0, p = 0)
  prefix <- if (is.null(study$along) && !is.null(study$exposure)) "rate_"
  vctrs::data_frame(
    group = seq_len(group_count(study)),
    min = if (is.null(key)) 0 else group_fact(database, key, paste0(prefix, "min"), min),
    max = if (is.null(key)) 1 else group_fact(database, key, paste0(prefix, "max"), max),
    cells = cells,
    logarithmic = FALSE,
    y_centre = centres$y,
    r_centre = centres$y - centres$p
  )
}

# Would many values share the even cell beside zero? Only the speed depends on it, so it rests on
# the rows that the engine finds first, and is not asked unless the mean is far below the greatest.
crowds_at_zero <- function(study, series, rows, parents) {
  key <- study$along %||% series$estimate
  if (is.null(key) || study$rows <= cell_budget || min(parents$min) < 0) {
    return(FALSE)
  }
  most <- max(parents$max)
  if (remote_total(study$database, key, "sum") / study$rows >= most / 16) {
    return(FALSE)
  }
  edge <- sql_number(most / parents$cells[[1]])
  counts <- c(
    all = "COUNT(*)",
    near = sprintf("COUNT(CASE WHEN x > 0 AND x < %s THEN 1 END)", edge)
  )
  from <- sql_subquery(paste(rows$query, "LIMIT 8192"))
  found <- run_aggregates(study$database$engine, counts, from)
  found$near > crowded_share * found$all
}

next_parents <- function(open, straddles, study, depth) {
  allowed <- max(cell_budget %/% max(sum(straddles), 1), 8)
  # Few enough rows are all told apart at once.
  few <- open$rows <= allowed | sum(open$rows[straddles]) <= cell_budget
  open$cells <- straddles * ifelse(few, finest_cells, allowed)
  # Rows that crowd into one even cell beside zero are spread over orders of magnitude.
  wide <- open$max - open$min > pmin(abs(open$min), abs(open$max))
  open$logarithmic <- open$crowded & wide & (!few | depth > 1) & !open$from_log
  open$y_total <- open$y_centre * open$weight + open$y_sum
  if (is_centred(study)) {
    open$y_centre <- open$y_total / open$weight
    open$r_centre <- open$r_centre + open$r_sum / open$weight
  }
  open
}

signed_log <- function(x) {
  ifelse(x == 0, 0, sign(x) * (log(abs(x)) + 746))
}

# What a scan needs to know about each parent, as SQL.
parent_values <- function(parents) {
  ends <- lapply(parents[c("min", "max")], \(x) ifelse(parents$logarithmic, signed_log(x), x))
  width <- ends$max - ends$min
  values <- list(
    low = ends$min,
    width = ifelse(width > 0, width, 1),
    # The odd fraction keeps round numbers off the edges of cells, where noise would move them.
    cells = parents$cells + 0.2137,
    y_centre = parents$y_centre,
    r_centre = parents$r_centre
  )
  c(
    list(id = seq_len(nrow(parents)), logarithmic = as.integer(parents$logarithmic)),
    lapply(values, sql_number)
  )
}

# Whether a cast rounds or truncates does not matter: the cells need only keep their order.
sql_cell <- function(parents, engine) {
  x <- "x"
  if (any(parents$logarithmic)) {
    size <- sprintf("(%s(ABS(x)) + 746)", engine$ln)
    x <- sprintf("CASE WHEN logarithmic = 0 OR x = 0 THEN x ELSE SIGN(x) * %s END", size)
  }
  distance <- sprintf("(%s - low)", x)
  if (!is.null(parents[["parent"]])) {
    # A planner may try this on rows of other parents before it discards them.
    distance <- sprintf("%s(%s(%s, -width), 2 * width)", engine$least, engine$greatest, distance)
  }
  if (engine$traps_underflow) {
    distance <- sprintf("(%s + width)", distance)
  }
  sql_cast(paste(distance, "/ width * cells"), engine$integer)
}

scan_cells <- function(study, rows, generations, aggregates) {
  joined <- join_groups(study, rows, parent_values(generations[[1]]))
  own <- set_names(rows$columns)
  # Each generation is a named query. Nested, a few would overflow the parser of an older SQLite.
  with_cells <- function(query, depth) {
    kept <- set_names(c("id", "y_centre", "r_centre"))
    columns <- c(own, kept, cell = sql_cell(generations[[depth]], study$database$engine))
    sprintf("cb_rows%d AS (%s)", depth, sql_select(columns, sql_subquery(query)))
  }
  with <- c(joined$with, with_cells(joined$query, 1))
  for (depth in seq_along(generations)[-1]) {
    name <- paste0("cb_parents", depth)
    values <- parent_values(generations[[depth]])
    from <- sprintf(
      "cb_rows%d r %s %s g ON r.cell = g.cell AND r.id = g.parent",
      depth - 1,
      study$database$engine$join,
      name
    )
    columns <- set_names(c(paste0("r.", own), paste0("g.", names(values))), c(own, names(values)))
    path <- lapply(generations[[depth]][c("parent", "cell")], as.integer)
    with <- c(
      with,
      sql_values(study$database$engine, name, c(path, values)),
      with_cells(sql_select(columns, from), depth)
    )
  }
  parents <- generations[[length(generations)]]
  # A constant among the keys slows the largest scan.
  is_lone <- length(generations) == 1 && is.null(study$groups)
  found <- run_aggregates(
    study$database$engine,
    c(aggregates, if (length(generations) == 1) rows$checksums),
    paste0("cb_rows", length(generations)),
    c(parent = if (!is_lone) "id", cell = "cell"),
    with
  )
  if (anyNA(found, recursive = TRUE)) {
    stop_table_changed(study$call)
  }
  found$parent <- as.integer(found[["parent"]] %||% rep(1L, length(found$rows)))
  found$cell <- as.integer(found$cell)
  inherited <- c("group", "y_centre", "r_centre")
  parents <- vec_slice(parents, found$parent)
  found[c(inherited, "from_log")] <- parents[c(inherited, "logarithmic")]
  siblings <- vctrs::vec_group_id(found$parent)
  found$crowded <- found$rows > crowded_share * sum_by(found$rows, siblings)[siblings]
  judge_precision(vctrs::new_data_frame(found), study, parents$cells == 0)
}

cell_aggregates <- function(study) {
  aggregates <- c(
    rows = "COUNT(*)",
    min = "MIN(x)",
    max = "MAX(x)",
    expected = sql_weighted(study, "p"),
    key = if (!is.null(study$along)) sql_weighted(study, "x"),
    sql_weighting(study)
  )
  if (study$outcome$is_binary) {
    return(c(
      aggregates,
      sql_spread(study, "y", "y"),
      bernoulli = if (is_simple(study)) sql_weighted(study, "p * (1 - p)")
    ))
  }
  spreads <- c(
    sql_spread(study, "y", "(y - y_centre)"),
    sql_spread(study, "r", "(y - p - r_centre)")
  )
  c(
    aggregates,
    spreads[!duplicated(names(spreads))],
    sql_exposed(study, 1, 2, "(y - p - r_centre)"),
    sql_exposed(study, 2, 3, "(y - p - r_centre)"),
    sql_powers(study, 3, 0:3, "(y - p - r_centre)"),
    sql_sampling(study),
    if (is_centred(study)) {
      c(y_min = "MIN(y)", y_max = "MAX(y)", r_min = "MIN(y - p)", r_max = "MAX(y - p)")
    }
  )
}

# Sums about a far centre lose a cell's variance, so it is marked to be summed again about its own.
judge_precision <- function(cells, study, centred) {
  cells$imprecise <- logical(nrow(cells))
  for (prefix in if (is_centred(study)) c("y_", "r_")) {
    column <- \(name) paste0(prefix, name)
    range <- cells[[column("max")]] - cells[[column("min")]]
    far <- abs(cells[[column("min")]] - cells[[column("centre")]]) > 1000 * range
    # A cell of equal values needs no sums.
    constant <- range == 0
    cells[[column("centre")]][constant] <- cells[[column("min")]][constant]
    sums <- c(
      column(c("sum", "cross", "square")),
      if (prefix == "r_") c("w1d2", "w1d3", paste0("w3d", 1:3))
    )
    cells[constant, sums] <- list(0)
    cells$imprecise <- cells$imprecise | (far & !constant & !centred)
  }
  cells
}
