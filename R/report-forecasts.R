# The report on forecasts of a distribution.

# What `report_page()` takes: the `results`, and the `texts` around them.
forecast_report <- function(study, bins, level) {
  rules <- list(as_one_rule(1, FALSE, study$call), as_one_rule(bins, FALSE, study$call))
  tables <- lapply(rules, \(rules) forecast_table(study, rules))
  whole <- new_quantiles(study, tables[[1]], rules[[1]], level)
  binned <- new_quantiles(study, tables[[2]], rules[[2]], level)
  report <- list(
    study = study,
    level = level,
    tasks = vctrs::vec_unique(tables[[1]][c("group", "series")])
  )
  report$keys <- vctrs::new_data_frame(result_keys(study, report$tasks$group, report$tasks$series))
  list(
    results = forecast_results(report, whole, binned),
    texts = list(
      subject = report_subject(report),
      conclusion = forecast_conclusion(report, tables),
      methods = forecast_methods(report, whole, binned)
    )
  )
}

forecast_results <- function(report, whole, binned) {
  last <- ggplot2::last_plot()
  on.exit(ggplot2::set_last_plot(last))
  tasks <- nrow(report$tasks)
  if (tasks > panels_per_figure) {
    note("The figures show the first ", panels_per_figure, " of ", count_of(tasks, "panel"), ".")
  }
  layout <- figure_layout(min(tasks, panels_per_figure), 0.8)
  by <- names(report$keys)[vapply(report$keys, count_distinct, 0) > 1]
  figure <- function(result, ...) {
    shown <- result[task_of(result, report$tasks) <= panels_per_figure, ]
    style <- figure_style(by, layout$columns, report$study)
    # The colours of binned quantiles are not the models'.
    style <- c(style, if (max(shown$bin) > 1) list(ggplot2::guides(colour = "legend")))
    list(render_figure(\() autoplot(shown, ...) + style, layout))
  }
  # A line for each of many quantiles could not be read.
  probs <- sort(unique(binned$prob))
  few <- binned[binned$prob %in% probs[round(seq(1, length(probs), length.out = 3))], ]
  list(
    page_section(
      "Calibration plot",
      paragraphs(forecast_guide),
      figures_html(figure(whole), "Share of outcomes below each quantile"),
      figures_html(figure(whole, view = "histogram"), "Rank histogram", 1),
      if (max(few$bin) > 1) {
        figures_html(figure(few), "The same shares, from low forecasts to high", 2)
      }
    ),
    page_section("Performance", forecast_tables(report, whole))
  )
}

forecast_guide <- paste(
  "A right forecast has a tenth of the outcomes below its 10% quantile, and so on, so its points",
  "lie on the dashed lines and its histogram is flat. A U says that the forecasts are too narrow,",
  "and a hump that they are too wide."
)

forecast_tables <- function(report, whole) {
  whose <- \(table) {
    name_keys(vctrs::new_data_frame(as.list(table)[names(report$keys)]), report$study)
  }
  percent <- \(x, digits = 3) vapply(x, \(x) if (is.na(x)) "NA" else say_percent(x, digits), "")
  with_limits <- function(table, value) {
    sprintf(
      "%s (%s to %s)",
      percent(table[[value]]),
      percent(table$conf_low),
      percent(table$conf_high)
    )
  }
  intervals <- summary(whole)
  list(
    if (nrow(intervals) > 0) {
      plain_table(list(
        Forecast = whose(intervals),
        Interval = percent(intervals$nominal, 6),
        Coverage = with_limits(intervals, "coverage"),
        Width = format_number(intervals$width),
        `Interval score` = format_number(intervals$interval_score),
        CRPS = if (!is.null(intervals[["crps"]])) format_number(intervals$crps)
      ))
    },
    plain_table(list(
      Forecast = whose(whole),
      Quantile = percent(whole$prob, 6),
      `Outcomes below` = with_limits(whole, "observed"),
      `Pinball loss` = format_number(whole$pinball)
    )),
    paragraphs(
      paste(
        "Shares with",
        say_percent(report$level, 6),
        "confidence intervals, each on its own. For the scores and the loss, lower is better."
      ),
      "quiet"
    )
  )
}

# Of named columns of text, the first of which heads the rows.
plain_table <- function(columns) {
  tags <- htmltools::tags
  columns <- lapply(Filter(length, columns), page_text)
  row <- \(i) {
    tags$tr(
      tags$th(columns[[1]][[i]], scope = "row"),
      lapply(unname(columns[-1]), \(x) tags$td(x[[i]]))
    )
  }
  titles <- tags$thead(tags$tr(lapply(names(columns), tags$th, scope = "col")))
  folded(
    length(columns[[1]]),
    \(rows) scroller(tags$table(titles, tags$tbody(lapply(rows, row)))),
    "rows of a table"
  )
}

# Every claim rests on limits that hold for all the checks at once.
forecast_conclusion <- function(report, tables) {
  binned <- tables[[2]]
  binned <- vec_slice(binned, is.na(binned$lower_prob) & max(binned$bin) > 1)
  checks <- vctrs::vec_rbind(whole = tables[[1]], binned = binned, .names_to = "part")
  limits <- share_limits(checks, tail_probability(report$level, nrow(checks)), exact = TRUE)
  checks$side <- (limits[[1]] > checks$nominal) - (limits[[2]] < checks$nominal)
  checks <- unname(split(checks, task_of(checks, report$tasks)))
  names <- name_keys(report$keys, report$study)
  is_faulty <- vapply(checks, \(own) any(own$side != 0, na.rm = TRUE), NA)
  shown <- utils::head(order(!is_faulty & length(checks) > 6), 6)
  list(
    overview = if (length(checks) > 1) {
      paste0(
        "The data shows a fault in ",
        format_count(sum(is_faulty)),
        " of ",
        format_count(length(checks)),
        " sets of forecasts.",
        if (length(checks) > 6) " Six follow, those with a fault first."
      )
    },
    parts = Map(conclude_forecast, checks[shown], names[shown], USE.NAMES = FALSE),
    caveats = c(
      "To find no fault is not to show that there is none.",
      "A forecast can be calibrated and still too wide to be of use; compare the scores for that."
    )
  )
}

conclude_forecast <- function(checks, name) {
  is_interval <- !is.na(checks$lower_prob)
  quantiles <- vec_slice(checks, checks$part == "whole" & !is_interval)
  intervals <- vec_slice(checks, is_interval)
  bins <- vec_slice(checks, checks$part == "binned")
  worst <- function(own, template, words) {
    off <- vec_slice(own, own$side %in% c(-1, 1))
    if (nrow(off) == 0) {
      return(if (all(is.na(own$side))) "Their errors are unknown." else "None is shown to be off.")
    }
    row <- vec_slice(off, which.max(abs(off$observed - off$nominal)))
    found <- sprintf(
      template,
      say_percent(row$nominal, 6),
      words[[(row$side + 3) / 2]],
      say_percent(row$observed)
    )
    sprintf(
      "%s of %s %s off. %s",
      format_count(nrow(off)),
      format_count(nrow(own)),
      if (nrow(off) == 1) "is" else "are",
      found
    )
  }
  has_fault <- \(own) any(own$side != 0, na.rm = TRUE)
  heights <- c("too low", "too high")
  list(
    name = name,
    headline = if (has_fault(quantiles) || has_fault(intervals)) {
      "The forecasts are miscalibrated."
    } else if (has_fault(bins)) {
      "The forecasts show no fault on average, but are miscalibrated in some bins."
    } else {
      "The data shows no miscalibration."
    },
    findings = c(
      Intervals = if (nrow(intervals) > 0) {
        worst(
          intervals,
          "The %s interval is %s: it holds %s of the outcomes.",
          c("too narrow or misplaced", "too wide")
        )
      },
      Quantiles = worst(
        quantiles,
        "The %s quantile is %s: %s of the outcomes are below it.",
        heights
      ),
      Bins = if (nrow(bins) > 0) {
        worst(
          bins,
          "In the worst, the %s quantile is %s: %s of the outcomes are below it.",
          heights
        )
      }
    )
  )
}

forecast_methods <- function(report, whole, binned) {
  about <- about_of(whole)
  design <- describe_design(about)
  analysis <- c(
    sprintf(
      "Forecasts of %s were checked at %s.",
      list_values(about$truth),
      count_of(count_distinct(whole$prob), "quantile")
    ),
    if (is.null(about$crps)) {
      paste(
        "Where outcomes equal a quantile, the share below it is the value nearest its",
        "probability between the shares without and with them."
      )
    } else {
      paste0(
        "The shares come from the outcomes' ",
        about$method,
        ", spread evenly over ties. The CRPS is that of the draws' empirical distribution."
      )
    },
    paste0(
      "Each quantile was also binned on its own value (",
      describe_rules(attr(binned, "about")$rules),
      ")."
    ),
    paste0(
      "Intervals are Wilson's, widened where under 10 cases lie on one side",
      if (!is.null(design)) paste(", on an effective size for cases that are", design),
      "."
    ),
    "The conclusion uses Clopper and Pearson's, widened by Sidak's rule to hold for all at once."
  )
  c(paste(analysis, collapse = " "), methods_of_software(report$study))
}
