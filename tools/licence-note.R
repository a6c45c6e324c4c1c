# Prints the authors and licence of each crate that the tarball carries.

arguments <- "metadata --locked --format-version 1 --manifest-path src/rust/Cargo.toml"
crates <- jsonlite::fromJSON(system2("cargo", arguments, stdout = TRUE))$packages
crates <- crates[!is.na(crates$source), ]
authors <- vapply(crates$authors, \(names) toString(sub(" *<.*", "", names)), "")
authors[authors == ""] <- "its contributors"

writeLines(c(
  "src/rust/vendor.tar.xz holds these Rust crates, each with its own licence file.",
  sprintf(
    "\n%s %s\n  Licence: %s\n  Authors: %s",
    crates$name,
    crates$version,
    crates$license,
    authors
  )
))
