# Builds the Rust library for Makevars and Makevars.win, which set LIBDIR and any TARGET.
# Setting CALIBINS_TARGET_DIR keeps the build, so that the next one is incremental.

SCRATCH = $(CURDIR)/.cargo-scratch
TARGET_DIR = $(or $(CALIBINS_TARGET_DIR),$(SCRATCH)/target)

CARGO_FLAGS = --locked $(if $(TARGET),--target $(TARGET)) \
  --manifest-path rust/Cargo.toml --target-dir "$(TARGET_DIR)"

.PHONY: all rust-library

all: $(SHLIB)
	rm -rf "$(SCRATCH)"

$(SHLIB): rust-library

# A release tarball carries its crates, and then needs neither the network nor the user's cargo home.
# In a checkout, roxygen2 and pkgload say that they are at work, and then the wrappers are written too.
rust-library:
	export PATH="$$PATH:$$HOME/.cargo/bin" && \
	"$(R_HOME)/bin/Rscript" --vanilla ../tools/check-rust.R $(TARGET) && \
	if [ -f rust/vendor.tar.xz ]; then \
	  mkdir -p "$(SCRATCH)" && tar xf rust/vendor.tar.xz -C .cargo-scratch && \
	  cp rust/vendor-config.toml "$(SCRATCH)/config.toml" && \
	  export CARGO_HOME="$(SCRATCH)" CARGO_NET_OFFLINE=true CARGO_BUILD_JOBS=2; \
	fi && \
	cargo rustc --lib --crate-type staticlib --release $(CARGO_FLAGS) && \
	if [ -n "$$ROXYGEN_PKG$$DEBUG" ] && [ -f ../tools/dist ]; then cargo run --bin document $(CARGO_FLAGS); fi
