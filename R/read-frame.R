# The study of a data frame, or of vectors.

frame_study <- function(data, quosures, settings, call, bins) {
  source <- memory_source(call)
  fields <- evaluate_arguments(quosures, data, call)
  ahead <- if (!is.null(bins)) read_ahead(fields, settings, bins, source)
  study <- if (is.null(ahead)) {
    memory_study(fields, settings, source, only_bins = !is.null(bins))
  } else {
    with_known_bins(memory_study(fields, settings, with_known_profiles(source, ahead)), ahead)
  }
  check_repeated_rows(study, data)
  remark_on(study, source)
}

memory_study <- function(fields, settings, source, only_bins = FALSE) {
  call <- source$call
  titles <- column_titles(fields)
  fields <- shape_fields(fields, source)
  plan <- resolve(fields, settings, source)
  plan$about$titles <- titles
  source <- plan$source
  cluster <- if (!is.null(fields$cluster)) read_cluster(fields$cluster, call)

  counts <- if (!is.null(plan$counts)) first_column(plan$counts)
  all <- if (is.null(counts) && is.null(source$present)) {
    list(cases = as.double(fields$rows))
  } else {
    found <- core_count_cases(counts, source$present, source$threads)
    list(mask = source$present, cases = from_core(found, call))
  }
  incomplete <- c(plan$incomplete, if_missing(cluster))
  shared <- if (length(incomplete) > 0) mask_rows(incomplete, all$mask, counts, source) else all
  used <- double()
  for (i in seq_along(plan$models)) {
    plan$models[[i]] <- prepare_model(plan$models[[i]], plan$type, shared, counts, source)
    used[[i]] <- plan$models[[i]]$used
  }
  names(used) <- names(plan$models)
  report_dropped(used, all$cases, plan$counts, call)

  groups <- read_groups(fields$by, names(used), call)
  if (!is.null(cluster)) {
    check_clusters(cluster, plan$models[[1]]$usable, source)
  }
  if (isTRUE(plan$weight_unit != 1)) {
    plan$weights$value <- plan$weights$value / plan$weight_unit
  }
  study <- new_study(plan, all$cases, used, groups, fields$rows, cluster)
  if (is.null(fields$trials)) {
    study
  } else if (only_bins && is.null(cluster)) {
    as_shares(study, fields$trials)
  } else {
    unfold_trials(study, fields$trials)
  }
}

# Gives every field a value for each of the `rows`, whatever shape it came in.
shape_fields <- function(fields, source) {
  call <- source$call
  fields$rows <- fields$rows %||% NROW(fields$truth$value)
  for (i in seq_along(fields$estimate)) {
    fields$estimate[[i]] <- reshape_estimate(fields$estimate[[i]], fields$rows, call)
  }
  has_columns <- !is.null(dim(fields$truth$value))
  if (has_columns) {
    fields$truth <- read_one_hot(as_surv(fields$truth), fields$estimate, source)
  }
  fields <- recycle_exposure(fields)
  check_sizes(fields, call)
  if (inherits(fields$weights$value, "hardhat_frequency_weights")) {
    if (!is.null(fields$counts)) {
      fail("Frequency {.arg weights} are counts, so {.arg counts} can't be given too.", call)
    }
    fields$counts <- fields$weights
    fields$weights <- NULL
  }
  if (has_columns && is_trials(fields$truth$value)) {
    fields$trials <- read_trials(fields$truth, fields$counts, source)
    fields$counts <- list(
      arg = "truth",
      label = fields$truth$label,
      value = double(),
      columns = list(fields$trials$totals)
    )
  }
  fields
}

# Gives a model the columns that the core reads, and its own rows among the `shared` ones.
prepare_model <- function(model, type, shared, counts, source) {
  logits <- if (identical(model$link, "softmax")) model$columns
  model <- apply_link(model, source)
  if (type == "ordinal") {
    model <- with_upper_tails(model, logits, source)
  }
  if (!is.null(model$codes) && !is.integer(model$truth)) {
    model$truth <- as.integer(model$truth)
  }
  own <- if (model$profile$missing) {
    mask_rows(model$columns[shown_columns(model)], shared$mask, counts, source)
  } else {
    shared
  }
  model$usable <- own$mask
  model$used <- own$cases
  if (type %in% classifier_types) with_top_class(model, source$threads, source$call) else model
}
