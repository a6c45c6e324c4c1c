# A report as HTML. Text enters only through `page_text()`, and htmltools escapes it.

report_texts <- function(report) {
  list(
    subject = report_subject(report),
    conclusion = report_conclusion(report),
    methods = report_methods(report),
    omissions = report_omissions(report)
  )
}

report_page <- function(texts, title, results, remarks) {
  tags <- htmltools::tags
  style <- readLines(system.file("report.css", package = "calibins", mustWork = TRUE))
  head <- htmltools::tagList(
    tags$meta(charset = "utf-8"),
    tags$meta(name = "viewport", content = "width=device-width, initial-scale=1"),
    tags$meta(
      `http-equiv` = "Content-Security-Policy",
      content = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    ),
    tags$title(page_text(title)),
    tags$style(htmltools::HTML(paste(style, collapse = "\n")))
  )
  omissions <- texts$omissions
  body <- tags$main(
    tags$header(tags$h1(page_text(title)), paragraphs(texts$subject, "quiet")),
    page_section("Conclusion", conclusion_html(texts$conclusion)),
    if (length(remarks) > 0) page_section("Remarks", tags$ul(lapply(remarks, tags$li))),
    results,
    page_section("Methods", paragraphs(texts$methods)),
    if (length(omissions) > 0) page_section("Left out", paragraphs(omissions))
  )
  # htmltools would move the contents of a `head` tag out of the text.
  paste0(
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n",
    as.character(head),
    "\n</head>\n<body>\n",
    as.character(body),
    "\n</body>\n</html>\n"
  )
}

results_html <- function(report, figures) {
  list(
    page_section(
      "Calibration plot",
      paragraphs(plot_guide),
      figures_html(figures$calibration, "Observed against predicted")
    ),
    page_section("Performance", report_table(report)),
    if (!is.null(report$verdict)) page_section("Verdict", verdict_html(report$verdict)),
    if (length(figures$benefit) > 0) {
      page_section(
        "Net benefit",
        paragraphs(benefit_guide),
        figures_html(figures$benefit, "Decision curve", length(figures$calibration))
      )
    }
  )
}

plot_guide <- paste(
  "Each point sets the mean prediction of a bin of cases against what happened to them. Points",
  "below the dashed line were predicted too high, and points above it too low."
)

benefit_guide <- paste(
  "The threshold is the risk at which you would treat, or otherwise act. Net benefit counts the",
  "events found per case, less the needless treatments at the price that the threshold puts on",
  "them. A model helps where its line is above those of treating all and none."
)

# Valid UTF-8, without the control characters that HTML forbids.
page_text <- function(x) {
  x <- as.character(x)
  if (length(x) > 0) {
    Encoding(x)[Encoding(x) == "bytes"] <- "UTF-8"
  }
  gsub("[\001-\010\013-\037\177]", " ", valid_text(replace(x, is.na(x), "NA")), perl = TRUE)
}

paragraphs <- function(texts, class = NULL) {
  lapply(page_text(texts), htmltools::tags$p, class = class)
}

page_section <- function(title, ...) {
  id <- gsub(" ", "-", tolower(title), fixed = TRUE)
  htmltools::tags$section(id = id, htmltools::tags$h2(title), ...)
}

report_subject <- function(report) {
  about <- report$study$about
  about$truth <- unname(about$titles$truth %||% about$truth)
  paste0("Outcome: ", describe_outcome(about), ". Cases: ", describe_cases(about), ".")
}

conclusion_html <- function(conclusion) {
  tags <- htmltools::tags
  parts <- lapply(conclusion$parts, function(part) {
    entry <- \(topic, text) list(tags$dt(topic), tags$dd(text))
    tags$div(
      class = "finding",
      tags$h3(page_text(part$name)),
      paragraphs(part$headline, "headline"),
      tags$dl(unname(Map(entry, names(part$findings), page_text(part$findings))))
    )
  })
  caveats <- paste(conclusion$caveats, collapse = " ")
  list(paragraphs(conclusion$overview, "headline"), parts, paragraphs(caveats, "quiet"))
}

figures_html <- function(figures, title, before = 0) {
  tags <- htmltools::tags
  lapply(seq_along(figures), function(i) {
    figure <- figures[[i]]
    image <- tags$img(
      src = figure$uri,
      alt = page_text(figure$alt),
      width = round(100 * figure$width),
      height = round(100 * figure$height),
      class = if (figure$columns > 2) "wide"
    )
    caption <- page_text(paste0("Figure ", before + i, ". ", title, ". ", figure$caption))
    tags$figure(scroller(image), tags$figcaption(caption))
  })
}

# What is too wide for a phone scrolls on its own, by keyboard too.
scroller <- function(...) {
  htmltools::tags$div(class = "scroll", tabindex = "0", ...)
}

# A long list shows its first items, and folds the rest away.
most_unfolded <- 12
most_listed <- 1000

folded <- function(count, draw, what) {
  if (count > most_listed) {
    note(
      "The page has the first ",
      format_count(most_listed),
      " of ",
      format_count(count),
      " ",
      what,
      "."
    )
  }
  items <- seq_len(min(count, most_listed))
  rest <- items[items > most_unfolded]
  list(
    draw(setdiff(items, rest)),
    if (length(rest) > 0) {
      label <- htmltools::tags$summary(paste("And", format_count(length(rest)), "more"))
      htmltools::tags$details(label, draw(rest))
    }
  )
}

verdict_html <- function(verdict) {
  sentences <- verdict_sentences(verdict, most_listed)
  folded(nrow(verdict), \(rows) paragraphs(sentences[rows]), "verdicts")
}

# The summary of the metrics, with a heading for each group, class and horizon.
report_table <- function(report) {
  tags <- htmltools::tags
  table <- summary(report$metrics)
  is_key <- seq_along(table) < match("metric", names(table))
  keys <- vctrs::new_data_frame(as.list(table)[is_key], n = nrow(table))
  cells <- as.list(table)[!is_key]
  blocks <- if (any(is_key)) vctrs::vec_group_loc(keys)$loc else list(seq_len(nrow(table)))
  headings <- if (any(is_key)) name_keys(vctrs::vec_unique(keys), report$study)
  # A tag for each of thousands of cells would take seconds.
  wrap <- \(text, open, close) paste0(open, htmltools::htmlEscape(page_text(text)), close)
  values <- lapply(unname(cells[-1]), wrap, "<td>", "</td>")
  rows <- do.call(
    paste0,
    c(list("<tr>", wrap(cells[[1]], "<th scope=\"row\">", "</th>")), values, "</tr>")
  )
  heading <- sprintf("<tr class=\"block\"><th scope=\"rowgroup\" colspan=\"%d\">", length(cells))
  draw <- function(shown) {
    bodies <- lapply(shown, function(i) {
      own <- c(if (any(is_key)) wrap(headings[[i]], heading, "</th></tr>"), rows[blocks[[i]]])
      paste(c("<tbody>", own, "</tbody>"), collapse = "\n")
    })
    titles <- lapply(page_text(c("Metric", names(cells)[-1])), tags$th, scope = "col")
    scroller(tags$table(tags$thead(tags$tr(titles)), htmltools::HTML(unlist(bodies))))
  }
  list(
    folded(length(blocks), draw, "parts of the table"),
    paragraphs(table_legend(report), "quiet")
  )
}

table_legend <- function(report) {
  ideals <- c(
    oe_ratio = "1 for O/E (observed over expected)",
    mean_gap = "0 for the mean gap",
    intercept = "0 for the intercept",
    slope = "1 for the slope"
  )
  paste0(
    "Estimates with ",
    say_percent(report$level, 6),
    " confidence intervals, each on its own. The ideal is ",
    join_words(ideals[names(ideals) %in% names(report$estimates)]),
    ". Chance inflates the ECE (the bins' mean absolute gap), and its interval allows for that.",
    if (anyNA(report$metrics$estimate)) " The remarks say why a value is NA."
  )
}
