# A thin front for Meson. Each kind of build has its own folder under build/.
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
BIN = $(CURDIR)/build/release/src

OPTIONS_release =
OPTIONS_sanitize = -Db_sanitize=address,undefined -Dc_args=-fno-sanitize-recover=all
OPTIONS_lint = -Dwerror=true -Dlayer_check=true

.PHONY: all deps demo test lint format bench install clean
.PRECIOUS: build/%/build.ninja

all: compile-release

build/%/build.ninja:
	meson setup $(@D) $(OPTIONS_$*)

compile-%: build/%/build.ninja
	ninja -C build/$*

deps:
	@scripts/deps build

install: all
	meson configure build/release --prefix '$(abspath $(PREFIX))'
	meson install -C build/release

demo:
	@scripts/deps build demo
	$(MAKE) all
	mkdir -p build/demo
	cd build/demo && '$(BIN)/operf' -g g++ -O2 -c ../../bench/templates.cpp
	cd build/demo && '$(BIN)/opreport' --symbols --threshold 0.5
	cd build/demo && '$(BIN)/opview'

test:
	@scripts/deps build demo test
	$(MAKE) compile-release compile-sanitize
	meson test -C build/release --print-errorlogs
	meson test -C build/sanitize --print-errorlogs
	$(PYTHON) -m pytest -n 2

lint:
	@scripts/deps build lint
	$(MAKE) compile-lint
	scripts/lint

format:
	scripts/lint --fix

bench:
	@scripts/deps build demo bench
	$(MAKE) all
	$(PYTHON) bench/bench.py '$(BIN)'

clean:
	rm -rf build
