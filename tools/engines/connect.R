# Connects to the engine that one of the with-* scripts has set up, and gives
# a function that copies a data frame into it.

engine <- Sys.getenv("CALIBINS_ENGINE")

if (engine == "PostgreSQL") {
  connection <- DBI::dbConnect(RPostgreSQL::PostgreSQL(), dbname = "postgres")
  copy <- function(data, name) {
    # The driver's own writer rounds doubles to 15 digits and loses NaN.
    doubles <- names(Filter(rlang::is_bare_double, data))
    data[doubles] <- lapply(data[doubles], \(x) {
      ifelse(is.na(x) & !is.nan(x), NA, sprintf("%.17g", x))
    })
    DBI::dbWriteTable(connection, name, data, row.names = FALSE)
    changes <- sprintf("ALTER \"%1$s\" TYPE float8 USING \"%1$s\"::float8", doubles)
    DBI::dbExecute(connection, paste("ALTER TABLE", name, paste(changes, collapse = ", ")))
    dplyr::tbl(connection, name)
  }
} else if (engine == "MariaDB") {
  connection <- DBI::dbConnect(
    RMariaDB::MariaDB(),
    dbname = "calibins",
    username = "root",
    unix.socket = Sys.getenv("CALIBINS_SOCKET"),
    group = NULL
  )
  copy <- function(data, name) {
    DBI::dbWriteTable(connection, name, data)
    dplyr::tbl(connection, name)
  }
} else {
  setwd(tempdir())
  config <- sparklyr::spark_config()
  config$spark.sql.shuffle.partitions <- 4

  config$spark.sql.catalogImplementation <- "in-memory"
  config$`sparklyr.shell.driver-memory` <- "6g"
  connection <- sparklyr::spark_connect("local[2]", Sys.getenv("SPARK_HOME"), config = config)
  copy <- \(data, name) sparklyr::sdf_copy_to(connection, data, name, repartition = 4)
}
