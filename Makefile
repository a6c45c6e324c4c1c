# `demo` and `test` use the machine's R if it has the packages that they need.
# Otherwise they build tools/environment.yml in .env, as the other targets do.

BUILD := $(CURDIR)/.build
export R_LIBS := $(BUILD)/library$(if $(R_LIBS),:$(R_LIBS))
export CALIBINS_TARGET_DIR := $(BUILD)/cargo
MANIFEST := --manifest-path src/rust/Cargo.toml
CARGO := $(MANIFEST) --target-dir $(BUILD)/cargo --locked
TARBALL := calibins_$(shell sed -n 's/^Version: //p' DESCRIPTION).tar.gz
DEV := tools/with-r environment

.PHONY: demo test test-engines test-oldest test-deep install dev-install document format lint \
	vignettes site dist check bench simulations

demo:
	tools/with-r Imports $(MAKE) install
	tools/with-r Imports Rscript tools/demo.R

test:
	cargo test $(CARGO) --package calibins-core --quiet
	tools/with-r Suggests $(MAKE) install INSTALL_FLAGS="--no-docs --no-test-load"
	cd tests && NOT_CRAN=true ../tools/with-r Suggests Rscript testthat.R

test-engines:
	tools/engines/with-postgres tools/engines/test.R
	tools/engines/with-mariadb tools/engines/test.R
	tools/engines/with-spark tools/engines/test.R

test-oldest:
	tools/with-debian-r Rscript -e 'source("tests/testthat.R", chdir = TRUE)'

test-deep: dev-install
	CALIBINS_FUZZ=5000 cargo test $(CARGO) --package calibins-core --quiet
	$(DEV) Rscript tools/fuzz.R 100000
	$(DEV) Rscript tools/exercise.R torture
	$(DEV) R --vanilla --quiet -d "valgrind --quiet --error-exitcode=1 --suppressions=tools/valgrind.supp" \
		-f tools/exercise.R

install:
	@mkdir -p $(BUILD)/library
	R CMD INSTALL --preclean --clean --library=$(BUILD)/library $(INSTALL_FLAGS) .

dev-install:
	$(DEV) $(MAKE) install

document:
	ROXYGEN_PKG=calibins $(DEV) $(MAKE) install INSTALL_FLAGS="--no-test-load --no-docs"
	$(DEV) Rscript -e 'roxygen2::roxygenise(load_code = "installed")'

format:
	cargo fmt $(MANIFEST) --all
	$(DEV) air format .

lint: dev-install
	cargo fmt $(MANIFEST) --all --check
	$(DEV) cargo clippy $(CARGO) --workspace --all-targets -- --deny warnings
	$(DEV) air format --check .
	$(DEV) Rscript tools/lint.R

vignettes: dev-install
	$(DEV) Rscript tools/knit-tutorial.R
	$(DEV) Rscript tools/readme-figure.R

site: dev-install
	$(DEV) Rscript -e 'pkgdown::build_site(install = FALSE, new_process = FALSE)'

dist:
	$(DEV) tools/dist

check: dist
	$(DEV) tools/check $(TARBALL)

bench: dev-install
	tools/make-environment bench/python.yml .env-python
	for name in bins cliffs memory statistics segments forecasts databases scaling; do $(DEV) Rscript bench/$$name.R || exit; done
	cargo bench $(CARGO) --package calibins-core --bench kernels --quiet >vignettes/figures/kernels.csv
	tools/engines/with-postgres bench/databases.R
	tools/engines/with-spark bench/databases.R

simulations: dev-install
	for name in promises statistics verdicts segments repair along quantiles; do $(DEV) Rscript bench/simulate-$$name.R || exit; done
