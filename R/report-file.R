# Writing a file whole or not at all.

# The absolute path behind `file` and any link, once it is known that it can be written.
check_destination <- function(file, overwrite, call) {
  if (is.null(file)) {
    fail("{.arg file} must be supplied, as in {.code file = \"report.html\"}.", call)
  }
  if (!is_string(file) || !nzchar(file)) {
    stop_setting(file, "file", "one path, such as \"report.html\"", call)
  }
  file <- as.character(file)
  refuse <- function(reason, ...) {
    fail("Can't write to {list_values(basename(file))}: {reason}.", call, ...)
  }
  if (dir.exists(file) || endsWith(file, "/")) {
    refuse("it is a folder", i = "Add a file's name, such as {.val report.html}.")
  }
  if (grepl("\\.(pdf|docx?|png)$", file, ignore.case = TRUE, perl = TRUE, useBytes = TRUE)) {
    refuse("the report is HTML", i = "End the name in {.val .html}. A browser prints it to PDF.")
  }
  if (!dir.exists(dirname(file))) {
    refuse(paste("there is no folder", encodeString(valid_text(dirname(file)), quote = "\"")))
  }
  path <- file.path(normalizePath(dirname(file)), basename(file))
  check_vacant(path, overwrite, call)
  if (file.exists(path)) {
    path <- normalizePath(path)
    if (is_special_file(path)) {
      refuse("it is not an ordinary file")
    }
    if (file.access(path, 2) != 0) {
      refuse("it is read-only")
    }
  }
  # Only trying tells: permissions say nothing of a read-only disk, or of a name that is too long.
  probe <- draft_path(path)
  on.exit(unlink(probe, recursive = TRUE, expand = FALSE))
  if (!dir.create(probe, showWarnings = FALSE)) {
    refuse("its folder can't be written to")
  }
  if (!file.create(file.path(probe, basename(path)), showWarnings = FALSE)) {
    refuse("a file can't have that name")
  }
  path
}

check_vacant <- function(path, overwrite, call) {
  is_link <- isTRUE(nzchar(Sys.readlink(path), keepNA = TRUE))
  if (!overwrite && (file.exists(path) || is_link)) {
    fail(
      "{list_values(basename(path))} exists already.",
      call,
      i = "To replace it, use {.code overwrite = TRUE}."
    )
  }
}

# Renaming would replace a device or a pipe, and not write to it. `file()` warns of most.
is_special_file <- function(path) {
  warns <- FALSE
  connection <- withCallingHandlers(file(path), warning = function(condition) {
    warns <<- TRUE
    cnd_muffle(condition)
  })
  close(connection)
  warns || dirname(path) == "/dev"
}

# Beside the file, since a rename is one step only within a disk.
draft_path <- function(path) {
  tempfile(".calibins-", dirname(path))
}

write_whole <- function(text, path, overwrite, call) {
  bytes <- charToRaw(enc2utf8(text))
  draft <- draft_path(path)
  on.exit(unlink(draft, expand = FALSE))
  give_up <- function(cause = NULL) {
    fail("Can't write to {list_values(basename(path))}, which is unchanged.", call, parent = cause)
  }
  # A full disk and a failed rename are only warnings.
  cause <- catch_cnd(writeBin(bytes, draft), c("warning", "error"))
  if (!is.null(cause) || !isTRUE(file.size(draft) == length(bytes))) {
    give_up(cause)
  }
  check_vacant(path, overwrite, call)
  if (file.exists(path)) {
    Sys.chmod(draft, file.mode(path), use_umask = FALSE)
  }
  cause <- catch_cnd(file.rename(draft, path), "warning")
  if (!is.null(cause)) {
    give_up(cause)
  }
}
