# Every target uses the machine's R if it has the packages that the target
# needs, and otherwise builds the environment of tools/environment.yml in .env.

BUILD := $(CURDIR)/.build
export R_LIBS := $(BUILD)/library$(if $(R_LIBS),:$(R_LIBS))
export CALIBINS_TARGET_DIR := $(BUILD)/cargo
CARGO := --manifest-path src/rust/Cargo.toml --target-dir $(BUILD)/cargo --locked

USER_R := tools/with-r Imports
TEST_R := tools/with-r Suggests
DEV_R := tools/with-r environment

.PHONY: demo test install document format lint check dist site vignettes bench simulations \
	test-engines test-oldest test-deep

demo:
	$(USER_R) $(MAKE) install
	$(USER_R) Rscript tools/demo.R

test:
	cargo test $(CARGO) --package calibins-core --quiet
	$(TEST_R) $(MAKE) install
	cd tests && NOT_CRAN=true ../$(TEST_R) Rscript testthat.R

install:
	mkdir -p $(BUILD)/library
	R CMD INSTALL --preclean --clean --library=$(BUILD)/library $(INSTALL_FLAGS) .

document:
	$(DEV_R) $(MAKE) install INSTALL_FLAGS="--no-test-load --no-docs"
	$(DEV_R) Rscript tools/document.R

format:
	cargo fmt --manifest-path src/rust/Cargo.toml --all
	$(DEV_R) air format .

test-engines:
	tools/engines/with-postgres tools/engines/test.R
	tools/engines/with-spark tools/engines/test.R

test-oldest:
	tools/with-debian-r Rscript -e 'source("tests/testthat.R", chdir = TRUE)'

vignettes:
	$(DEV_R) $(MAKE) install
	$(DEV_R) Rscript tools/knit-tutorial.R
