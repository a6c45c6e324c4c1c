# Run from src/ before cargo, to say what to install when Rust is missing or old, or lacks
# the target that is given as an argument.

manifest <- readLines("rust/Cargo.toml")
needed <- gsub("[^0-9.]", "", grep("^rust-version", manifest, value = TRUE))

for (tool in c("cargo", "rustc")) {
  version <- if (nzchar(Sys.which(tool))) {
    suppressWarnings(system2(tool, "--version", stdout = TRUE))
  }
  found <- regmatches(version, regexpr("[0-9]+\\.[0-9]+", version))
  if (length(found) == 0 || numeric_version(found[[1]]) < needed) {
    message(
      "\ncalibins needs Rust ",
      needed,
      " or later, but ",
      tool,
      " is ",
      if (length(found) == 0) "not installed" else paste("version", found[[1]]),
      ".\nInstall Rust from https://rustup.rs (or run `rustup update stable`),",
      "\nrestart R, and install calibins again.\n"
    )
    quit(status = 1)
  }
  writeLines(version)
}

for (target in commandArgs(trailingOnly = TRUE)) {
  library <- system2("rustc", c("--print", "target-libdir", "--target", target), stdout = TRUE)
  if (!dir.exists(library)) {
    message(
      "\ncalibins needs Rust's target ",
      target,
      ", which matches R's own compilers.\nRun `rustup target add ",
      target,
      "`, and install calibins again.\n"
    )
    quit(status = 1)
  }
}
