NAME := ck-build-analysis
PREFIX ?= /usr/local
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
BINARY := $(TARGET_DIR)/release/$(NAME)
CLANG = $(firstword $(foreach name,clang++ $(addprefix clang++-,23 22 21 20 19 18 17 16 15 14),$(shell command -v $(name))))

TOOLS_DIRECTORY := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ck-build-analysis-ci
export PATH := $(PATH):$(TOOLS_DIRECTORY)/bin:$(TOOLS_DIRECTORY)/cuda/bin:$(TOOLS_DIRECTORY)/clang/bin:$(TOOLS_DIRECTORY)/others/bin

.PHONY: build demo demo-tools ci-tools test test-image test-dist lint bench dist install

build:
	cargo build --release --locked

demo: demo-tools
	@$(MAKE) --no-print-directory build
	cd examples/demo && "$(abspath $(BINARY))" demo --host --rebuild-all -D CMAKE_CXX_COMPILER="$(CLANG)"
	cd examples/demo && "$(abspath $(BINARY))" optimize demo --host -D CMAKE_CXX_COMPILER="$(CLANG)"

# A target of its own, because make expands $(CLANG) before it runs the first line of a recipe.
demo-tools:
	@scripts/install-tools.sh demo "$(TOOLS_DIRECTORY)"

test:
	@scripts/install-tools.sh test "$(TOOLS_DIRECTORY)"
	@if docker info >/dev/null 2>&1; then $(MAKE) --no-print-directory test-image || echo "The container tests will skip." >&2; fi
	@scripts/run-tests.sh

ci-tools:
	@scripts/install-tools.sh ci "$(TOOLS_DIRECTORY)"

test-image:
	tests/support/make-image.sh

test-dist: dist test-image
	tests/support/check-packages.sh

lint:
	cargo fmt --all --check
	cargo clippy --all-targets --locked -- -D warnings
	git ls-files '*.sh' .ci | xargs shellcheck
	cd src/report/html/page && biome check .

bench:
	cargo bench --locked --bench speed -- $(ARGS)

dist:
	packaging/dist.sh

# Builds only if it must, so that `make && sudo make install` needs no Rust as root.
install:
	@if command -v cargo >/dev/null || ! test -x "$(BINARY)"; then $(MAKE) --no-print-directory build; fi
	packaging/install.sh "$(BINARY)" "$(DESTDIR)$(PREFIX)"
