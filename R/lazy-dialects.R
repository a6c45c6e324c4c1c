# How engines differ. A dialect lists only where it departs from `standard_dialect`.
#
# The fields that are calls are translated by dbplyr, with a value in place of `x`.

# More days would end after the year 9999, so in SQLite they are the seconds of a time.
most_days <- 3e6

standard_dialect <- list(
  tested = TRUE,
  double = "DOUBLE PRECISION",
  integer = "INTEGER",
  text = "TEXT",
  greatest = "GREATEST",
  least = "LEAST",
  row = "(%s)",
  join = "JOIN",
  remainder = "MOD",
  row_number = "ROW_NUMBER() OVER (ORDER BY %s)",
  # Text that is equal only for identical values, whatever their collation.
  spelling = "CAST(%s AS TEXT)",
  infinity = "CAST('Infinity' AS DOUBLE PRECISION)",
  has_nan = TRUE,
  # R code for dplyr::filter() that finds NaN, which is not NULL and is above every number.
  nan_test = "(%s > Inf)",
  # Whether `%` takes fractions, and whether POWER() and EXP() answer where they are out of range.
  has_fmod = FALSE,
  has_safe_powers = FALSE,
  # Whether a product that rounds to zero is an error.
  traps_underflow = FALSE,
  # What keeps a subquery's expressions from being copied to every place that uses them.
  fence = NULL,
  read_number = quote(CAST(x %AS% DOUBLE))
)

postgres_dialect <- list(
  spelling = "CAST(%s AS TEXT) COLLATE \"C\"",
  days = quote((x - EPOCH_DATE)),
  date = quote((EPOCH_DATE + CAST(floor(x) %AS% INTEGER))),
  seconds = quote(DATE_PART("epoch", x)),
  duration = quote(DATE_PART("epoch", x))
)

mysql_dialect <- list(
  double = "DOUBLE",
  integer = "SIGNED",
  text = "CHAR",
  # The planner would try every order of a long chain of joins.
  join = "STRAIGHT_JOIN",
  fence = "LIMIT 9223372036854775807",
  spelling = "HEX(CAST(%s AS CHAR))",
  # There is no infinity. This is beyond what any check lets through, and can still be summed.
  infinity = "1e290",
  has_nan = FALSE,
  has_fmod = TRUE,
  read_number = quote(case_when(
    x %REGEXP% "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$" ~ CAST(x %AS% DOUBLE)
  )),
  days = quote(DATEDIFF(x, EPOCH_DATE)),
  date = quote(ADDDATE(EPOCH_DATE, floor(x))),
  seconds = quote((CAST(TIMESTAMPDIFF(MICROSECOND, EPOCH_DATE, x) %AS% DOUBLE) / 1e6)),
  duration = quote(TIME_TO_SEC(x))
)

dialects <- list(
  DuckDB = utils::modifyList(
    postgres_dialect,
    list(
      # DATE_PART() needs an extension for a time that has a zone.
      seconds = quote((EPOCH_US(x) / 1e6)),
      nan_test = "is.nan(%s)",
      has_fmod = TRUE,
      has_safe_powers = TRUE
    )
  ),
  PostgreSQL = c(postgres_dialect, traps_underflow = TRUE, fence = "OFFSET 0"),
  MariaDB = mysql_dialect,
  MySQL = c(mysql_dialect, tested = FALSE, row = "ROW(%s)"),
  # Any column may hold text. There are no booleans, and a date is text or a number.
  SQLite = list(
    greatest = "MAX",
    least = "MIN",
    remainder = "%%",
    fence = "LIMIT -1 OFFSET 0",
    spelling = "QUOTE(%s)",
    infinity = "9e999",
    has_nan = FALSE,
    read_number = quote(case_when(CAST(x %AS% DOUBLE) == x ~ CAST(x %AS% DOUBLE))),
    days = bquote(case_when(
      TYPEOF(x) == "text" ~ JULIANDAY(DATE(x)) - 2440587.5,
      ABS(x) > .(most_days) ~ x / 86400,
      TRUE ~ x
    )),
    date = quote(DATE(x + 2440587.5)),
    seconds = quote(case_when(
      TYPEOF(x) == "text" ~ ROUND((JULIANDAY(x) - 2440587.5) * 86400, 3L),
      TRUE ~ x
    )),
    duration = quote(x)
  ),
  Spark = list(
    double = "DOUBLE",
    text = "STRING",
    # To number sorted rows would move them all to one worker.
    row_number = "MONOTONICALLY_INCREASING_ID()",
    spelling = "CAST(%s AS STRING)",
    infinity = "CAST('Infinity' AS DOUBLE)",
    has_fmod = TRUE,
    has_safe_powers = TRUE,
    days = quote(DATEDIFF(x, EPOCH_DATE)),
    date = quote(DATE_ADD(EPOCH_DATE, CAST(floor(x) %AS% INTEGER))),
    seconds = quote(CAST(x %AS% DOUBLE))
  )
)

# The classes of each engine's own drivers, and the one that odbc gives it.
driver_classes <- list(
  DuckDB = "duckdb_connection",
  Redshift = "RedshiftConnection",
  PostgreSQL = c("PqConnection", "PostgreSQLConnection", "PostgreSQL"),
  MySQL = c("MariaDBConnection", "MySQLConnection", "MariaDB", "MySQL"),
  SQLite = c("SQLiteConnection", "SQLite"),
  Spark = "spark_connection"
)

engine_name <- function(connection) {
  name <- c(
    names(Filter(\(classes) inherits(connection, classes), driver_classes)),
    class(connection)
  )
  # The same drivers serve both.
  is_mariadb <- name[[1]] == "MySQL" &&
    grepl("MariaDB", DBI::dbGetQuery(connection, "SELECT VERSION()")[[1]])
  if (is_mariadb) "MariaDB" else name[[1]]
}

find_dialect <- function(name) {
  utils::modifyList(standard_dialect, dialects[[name]] %||% list(tested = FALSE))
}

# A dialect's call, applied to `x`.
dialect_call <- function(engine, template, x) {
  words <- c(
    DOUBLE = engine$double,
    INTEGER = engine$integer,
    EPOCH_DATE = "DATE '1970-01-01'",
    MICROSECOND = "MICROSECOND"
  )
  do.call(substitute, list(template, c(list(x = x), lapply(words, dbplyr::sql))))
}
