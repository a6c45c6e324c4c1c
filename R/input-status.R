# How each follow-up ended, as people write it.

# The outcomes of prodlim, mets and timereg are matrices that name their code for censoring.
as_surv <- function(truth) {
  value <- truth$value
  censored <- attr(value, "cens.code")
  if (!is.matrix(value) || is.null(censored)) {
    return(truth)
  }
  value <- unclass(value)
  states <- attr(value, "states")
  is_right <- if (is.null(states)) {
    ncol(value) == 2
  } else {
    identical(attr(value, "cens.type"), "rightCensored") ||
      identical(attr(value, "cens.type"), "uncensored")
  }
  has_entry <- if (is.null(states)) ncol(value) > 2 else "entry" %in% colnames(value)
  status <- NA
  if (is.null(states)) {
    codes <- value[, ncol(value)]
    states <- setdiff(sort(unique(codes)), censored)
    status <- ifelse(codes %in% censored, 0, match(codes, states))
  } else if (is_right) {
    status <- value[, "status"] * if ("event" %in% colnames(value)) value[, "event"] else 1
  }
  truth$value <- structure(
    cbind(time = value[, 1], status = status),
    type = if (has_entry) {
      "counting"
    } else if (is_right) {
      "mright"
    } else {
      "interval"
    },
    states = if (length(states) > 0) as_level(states) else "1",
    clabel = as_level(censored[[1]]),
    class = "Surv"
  )
  truth
}

# Surv() reads a status that goes up to 2 as 1 and 2, and only warns as it drops the zeros.
refuse_unread_status <- function(cnd, call) {
  is_fault <- inherits(cnd, c("simpleWarning", "simpleError"))
  if (is_fault && grepl("Invalid status value", conditionMessage(cnd), fixed = TRUE)) {
    stop_unread_status(
      "{.fn Surv} can't read the status: it takes only 0/1, 1/2 or a factor.",
      call
    )
  }
}

# A column that Surv() made earlier shows that fault only as many missing values.
check_status_read <- function(surv, truth, source) {
  expr <- if (!is.null(truth$quosure)) quo_get_expr(truth$quosure)
  is_present <- as.logical(source$present %||% TRUE)
  unread <- sum(is.na(surv[, 2]) & !is.na(surv[, 1]) & is_present)
  if (!is_call(expr, "Surv") && unread >= max(5, nrow(surv) / 10)) {
    stop_unread_status(
      "{field_name(truth)} has {count_of(unread, 'time')} without a status, as when {.fn Surv} is
       given a status of 0, 1 and 2.",
      source$call,
      i = "If those are really missing, leave their rows out."
    )
  }
}

stop_unread_status <- function(message, call, ...) {
  fail(
    message,
    call,
    i = "For competing risks, make it a factor whose first level is the code for censoring, and
         name the cause. If 0 is censored: {.code Surv(time, relevel(factor(status), \"0\"))},
         with {.arg event}.",
    i = "For any event, compare with that code: {.code Surv(time, status != 0)}.",
    ...,
    .envir = parent.frame()
  )
}

censored_level <- function(surv) {
  attr(surv, "clabel") %||% attr(surv, "inputAttributes")$event$levels[1]
}

says_censored <- function(labels) {
  labels <- tolower(trim(valid_text(labels)))
  starts <- "^[^a-z]*(still )?(alive|living|surviv(ed|or|ing)|lost|ltfu|cens(or[a-z]*)?)($|[^a-z])"
  ends <- "(^|[^a-z])(cens(or[a-z]*)?|free)$|^(eventfree|(no|without)[^a-z][a-z]+)$"
  grepl(paste0(starts, "|", ends), labels, perl = TRUE) &
    !grepl("^no[nt][^a-z]*cens", labels, perl = TRUE)
}

check_causes <- function(states, censored, truth, call) {
  wrong <- states[says_censored(states)]
  if (length(wrong) > 0) {
    fail(
      "{field_name(truth)} has {list_values(wrong)} as a cause, because only the first level of the
       status counts as censored.",
      call,
      x = if (!is.null(censored)) "The first level is {list_values(censored)}.",
      i = "Make censoring one level and the first, as with
           {.code relevel(factor(status), {list_values(wrong[[1]])})}.",
      i = "If it really is a cause, give it another name."
    )
  }
}
