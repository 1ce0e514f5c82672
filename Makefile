# make         the executable in dist/, and the modules in library/
# make demo    bring a real kubelet into a throwaway kubeadm cluster, and restart its API server
# make check   the linters, the Rust tests, and the end-to-end tests that need no root
# make test    everything that CI runs; docs/testing.md has the parts
# make test-all    the slow tests too: make test-all PYTEST_ARGS='-k cycle'
# make lint    only the linters and the type checker
# make bench   the benchmarks: make bench BENCH_ARGS='approve latency --repeats 5'
# make dist    the tarball, the collection and their checksums, in dist/
# make try-adopt CHECKOUT=DIR    adopt a copy of openshift-ansible, and run its changed tasks
# make fuzz    the parsers under libFuzzer: make fuzz FUZZ_ARGS='600 manifest'
# make soak    the fault campaign: make soak SOAK_ARGS='--rounds 200'

PYTHON ?= python3
MODULES := $(notdir $(wildcard modules/*))
INSTALL := $(PYTHON) tests/lab/install.py
TOX := .cache/venv/bin/tox --quiet
# Runs a package of tests/ as root, which a kubelet needs.
IN_LAB := tests/lab/as-root.sh env PYTHONPATH=tests .cache/venv/bin/python -m
# Cargo and rustc would look for a job server that make does not pass on.
CARGO := MAKEFLAGS= cargo
# Downloads overlap with compiling, and compiling with tests that mostly wait.
TOGETHER := $(MAKE) --no-print-directory --jobs=2

ARM := aarch64-unknown-linux-gnu
# Another toolchain's, where this one has no standard library for it.
ARM_RUSTC ?= rustc
ARM_CC ?= aarch64-linux-gnu-gcc
BUILDS_ARM = $(and $(filter-out aarch64,$(shell uname -m)),$(shell command -v $(ARM_CC)),\
	$(wildcard $(shell MAKEFLAGS= $(ARM_RUSTC) --print target-libdir --target $(ARM))/libstd-*))
BUILD_ARM = RUSTC=$(ARM_RUSTC) CC_$(subst -,_,$(ARM))=$(ARM_CC) CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=$(ARM_CC) \
	$(CARGO) build --release --locked --ignore-rust-version --package holdfast --target $(ARM)

.PHONY: fuzz build demo dist try-adopt check test test-all lint bench soak clean tools demo-tools lint-scripts lint-rust test-rust test-e2e

build:
	$(CARGO) build --release --locked --package holdfast
	install -D "$${CARGO_TARGET_DIR:-target}/$$(MAKEFLAGS= rustc --print host-tuple)/release/holdfast" dist/holdfast
	dist/holdfast install library

demo:
	@$(TOGETHER) build demo-tools
	@$(IN_LAB) demo

test:
	@$(TOGETHER) build tools lint-scripts
	@$(TOGETHER) test-rust test-e2e

test-all:
	@$(MAKE) --no-print-directory test SELECTION=--all

check:
	@$(TOGETHER) build tools lint-scripts
	@HOLDFAST_NO_SUDO=1 $(TOGETHER) test-rust test-e2e SELECTION=--quick

lint: lint-scripts lint-rust

bench:
	@$(TOGETHER) build tools
	$(IN_LAB) bench $(BENCH_ARGS)

dist: build
	@$(INSTALL) venv
	$(if $(BUILDS_ARM),$(BUILD_ARM),@echo 'No tarball for aarch64: see "Another architecture" in docs/installing.md.')
	PATH="$(CURDIR)/.cache/venv/bin:$$PATH" packaging/dist.sh dist/holdfast dist \
		$(if $(BUILDS_ARM),aarch64="$${CARGO_TARGET_DIR:-target}/$(ARM)/release/holdfast")

fuzz:
	crates/fuzz/run.sh $(FUZZ_ARGS)

try-adopt:
	$(if $(CHECKOUT),,$(error name the checkout: make try-adopt CHECKOUT=DIR))
	@$(TOGETHER) build tools
	tests/lab/as-root.sh env HOLDFAST_CHECKOUT="$$(realpath $(CHECKOUT))" \
		.cache/venv/bin/pytest tests/upstream/try_checkout.py $(PYTEST_ARGS)

soak:
	@$(TOGETHER) build tools
	$(IN_LAB) soak $(SOAK_ARGS)

clean:
	rm -rf dist target .tox $(addprefix library/,$(MODULES))

tools:
	@$(INSTALL)

demo-tools:
	@$(INSTALL) venv debs kubeadm_init

lint-scripts:
	@$(INSTALL) venv
	@# The modules may not be built yet, and ansible-lint can read no options from a binary anyway.
	@mkdir -p .ansible/modules && touch $(MODULES:%=.ansible/modules/%.py)
	ANSIBLE_LIBRARY="$(CURDIR)/.ansible/modules" $(TOX) run -e lint

lint-rust:
	cargo fmt --all --check
	$(CARGO) clippy --quiet --workspace --all-targets --locked -- -D warnings

test-rust: lint-rust
	$(CARGO) test --quiet --workspace --locked

test-e2e:
	$(TOX) run -e e2e -- $(SELECTION) $(PYTEST_ARGS)
