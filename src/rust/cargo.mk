# Builds the Rust library for Makevars and Makevars.win, which set LIBDIR and TARGET_FLAG.
# Setting CALIBINS_TARGET_DIR keeps the build, so that the next one is incremental.

SCRATCH = $(CURDIR)/.cargo-scratch
TARGET_DIR = $(or $(CALIBINS_TARGET_DIR),$(SCRATCH)/target)

.PHONY: all rust-library

all: $(SHLIB)
	rm -rf "$(SCRATCH)"

$(SHLIB): rust-library

# A release tarball carries its crates, and then needs neither the network nor the user's cargo home.
rust-library:
	export PATH="$$PATH:$$HOME/.cargo/bin" && \
	"$(R_HOME)/bin/Rscript" --vanilla ../tools/check-rust.R && \
	if [ -f rust/vendor.tar.xz ]; then \
	  mkdir -p "$(SCRATCH)" && tar xf rust/vendor.tar.xz -C .cargo-scratch && \
	  cp rust/vendor-config.toml "$(SCRATCH)/config.toml" && \
	  export CARGO_HOME="$(SCRATCH)" CARGO_NET_OFFLINE=true CARGO_BUILD_JOBS=2; \
	fi && \
	cargo build --lib --release --locked $(TARGET_FLAG) \
	  --manifest-path rust/Cargo.toml --target-dir "$(TARGET_DIR)"
