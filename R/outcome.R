# All that differs between types of outcome, as a `family` has it for `glm()`.
#
# name            what the core and stored results call it
# noun            what messages call it
# class           a class of `truth` that selects it
# types           the values of `type` that select it
# read            function(fields, settings, source), which gives its `new_reading()`
# is_probability  are its predictions probabilities?
# is_binary       is each case's outcome known, and 0 or 1?
# is_rate         is it a total over an exposure?
# opposite         what a model that ranks backwards may predict, or NULL for no such remark
# describe        function(about), which gives its phrases for a header
# statistics      the `outcomes` of the core's catalogue that it is among
# splines         function(about), which names the regression behind each spline that it has
# repairs         the methods of `recalibrate()`, the default first, named as in the core
#
# For the bin table:
#
# columns         function(study), which gives those that the core must add for z and the intervals
# intervals       those that it has, as in bins-intervals.R
# auto_interval   function(about, simultaneous), which names the default
# distance        function(table, distance), which corrects a gap's distance from 0 in errors
# tail_z          function(table), which gives a z that holds far out in the tails
new_outcome <- function(
  name,
  noun,
  read,
  is_probability,
  describe,
  statistics,
  splines,
  repairs,
  columns,
  intervals,
  auto_interval,
  class = character(),
  types = character(),
  is_binary = FALSE,
  is_rate = FALSE,
  opposite = NULL,

  distance = \(table, distance) distance,
  tail_z = \(table) table$z
) {
  mget(names(formals(new_outcome)))
}

# What an outcome makes of the fields.
#
# type, models, classes, time, bounds      as in a study
# incomplete    the outcome's columns that have a missing value
# about         what a result must say about the outcome
# labels        the outcome's levels, as in input-labels.R
new_reading <- function(
  type,
  models,
  incomplete = NULL,
  about = NULL,
  labels = NULL,
  classes = NULL,
  time = NULL,
  bounds = c(0, 1)
) {
  list(
    type = type,
    models = models,
    incomplete = incomplete,
    about = about,
    labels = labels,
    classes = classes,
    time = time,
    bounds = bounds
  )
}

describe_event <- function(about) {
  c(
    if (!is.null(about$event)) paste("event", list_values(about$event)),
    if (length(about$non_events) > 0) paste("non-events", list_values(about$non_events))
  )
}
