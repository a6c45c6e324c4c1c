#' How data is read
#'
#' Every function reads its data by these rules. None of them guesses at
#' anything that could mirror or distort a curve.
#'
#' @section Predictions:
#' In `estimate`, arithmetic is arithmetic: `1 - p`, `-score` and `mu / exposure`
#' are values, not selections. Only `c(..., -x)` could be either, so it is an
#' error; write `c(...) & !x` to leave a column out, or `c(..., name = -x)` to
#' negate it. Numbers are never column positions, and a name that is no column is
#' looked up as a variable.
#'
#' A probability outside 0 to 1 is an error, unless it is outside by at most
#' 1e-12. `type = "continuous"` admits a linear probability model. With
#' `logits = TRUE`, `estimate` holds log-odds, raw scores or a logit for each
#' class. Fits, ranks and the log loss of an event use them as they are.
#'
#' What `predict()` returns can be given as it comes: a matrix either way round,
#' a data frame with or without the predicted class, an array with one layer, or a
#' list with `predictions`, `posterior` or `fit`.
#'
#' A ranking that runs backwards by more than 3.5 standard errors gets a remark,
#' and so do classes that do not sum to 1. Large data is sampled for remarks.
#'
#' @section The event:
#' The event is `event`; else the level that the column is named for (`yes`,
#' `.pred_yes` or `prob.yes`, and `X0` for level 0); else 1 or `TRUE`, if the
#' outcome has only 0/1 or logical values. Anything else is an error that lists
#' the levels, and so is an `event` that contradicts the column's name.
#'
#' Whole numbers other than 0 and 1 beside predictions from 0 to 1 are an error,
#' since they may be an outcome coded 1/2 or a stray -999. Give `event`, or
#' `type = "count"` if they are counts. So are outcomes of 0, 0.5 and 1, and
#' shares beside `counts`, unless `type = "continuous"`. Other numbers are
#' continuous.
#'
#' @section Classes:
#' Columns that are each named for a different level are the classes of one
#' model. They are matched by name, also as [make.names()] changes it, and after
#' `.pred_` or `prob.`. If the rows sum to 1, so are the levels with anything else
#' around them, such as `p0` and `p1`. A matrix without names is in the order of
#' levels that count up from 0 or 1, if its rows sum to 1 and no column then ranks
#' backwards. Several such models are several matrix or data-frame
#' columns, or long data with `by = model`. With `event`, only that class is shown.
#'
#' Under `type = "confidence"` and `"top_label"`, tied top probabilities go to the first
#' level of `truth`, whatever the order of the columns.
#'
#' `truth` may be a 0/1 column for each class, as in `cbind(home, draw, away)`. If
#' you have only the predicted class and its confidence, use
#' `truth = true_class == predicted_class`.
#'
#' `type = "ordinal"` needs an ordered factor, and a column for each level with the
#' chance of that level itself. They are matched by name, or else are in the order of
#' the levels. From the second level on, each `class` is the event of that level or a
#' higher one. In a database, levels that are text are in the order of the columns of
#' `estimate`.
#'
#' @section Counts and amounts:
#' Under `type = "count"` or `"amount"`, `truth` and `estimate` are totals, such as
#' claims and expected claims, and `exposure` is what they are totals over. Both are
#' divided by it, and cases count in proportion to it. Unlike a sampling weight, more
#' exposure makes a case more precise. Rates that agree to about eleven digits are tied.
#'
#' A row with no exposure and an outcome of zero is absent. These are errors: an outcome
#' without exposure, a negative outcome, a count with a fraction, and a prediction that
#' is not positive.
#'
#' @section Times to an event:
#' With `truth = Surv(time, status)`, `estimate` is the risk by `horizon`, not
#' the survival. A factor status means competing risks: its first level is
#' censoring, and `event` names the cause. `prodlim::Hist()` and `mets::Event()`
#' work too. Predicted curves are turned into risks: those of `survfit()` and its
#' summary, ranger, riskRegression and tidymodels' nested `.pred`.
#'
#' These are errors: a status that `Surv()` can't read, such as 0/1/2; a cause
#' that is named as censoring or being alive; a column named as survival whose
#' ranking runs backwards; a mean risk that falls with the horizon; and a
#' `cbind()` whose names say time and status.
#'
#' @section Repeated cases:
#' Rows are refused if, within a group, the same case comes again by tune's `.row`
#' and `.config`, mice's `.id` and `.imp`, or caret's `rowIndex`.
#' Separate the copies with `by`, or tie them with `cluster`. The result of
#' `tune::tune_grid()` or `tune::fit_resamples()` works as `data`: each candidate
#' is a group, in which a case that was predicted several times has its mean.
#'
#' @section Weights, counts and clusters:
#' `weights` are sampling weights. `counts` stand for repeated
#' rows, as do `cbind(events, non_events)` and hardhat's frequency weights. Rows
#' of weight or count zero are absent, whatever they hold.
#'
#' A survey design of one phase brings its strata, population corrections,
#' calibration, sampling with unequal probabilities or replicate weights to every
#' function. The errors are the survey package's, with the design's degrees of
#' freedom in each group or bin.
#'
#' @section Missing and untidy values:
#' Rows with `NA`, `NaN`, blank text or one of haven's missing codes are dropped
#' for each model, with a message, and counted in the header. A missing key in
#' `by` is a group, and so is each of haven's tagged missing values. Text that
#' differs only in Unicode form is the same. Infinite values, numbers that arrived
#' as text, and labels that differ only in case or spaces are errors that show the
#' values.
#' @examples
#' d <- data.frame(answer = c("no", "yes", "yes", ""), .pred_yes = c(0.2, 0.6, 0.9, 0.5))
#' calibration_bins(d, answer, .pred_yes, bins = 1)
#'
#' # A column with no such name needs `event`.
#' try(calibration_bins(d, answer, 1 - .pred_yes))
#' @name calibins-input
NULL
