# A thin front for Meson. Each kind of build has its own folder under build/.
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
BIN = $(CURDIR)/build/release/src

OPTIONS_release =
OPTIONS_sanitize = -Db_sanitize=address,undefined -Dc_args=-fno-sanitize-recover=all
OPTIONS_lint = -Dwerror=true -Dlayer_check=true

# Other machines get the least that Opsis can be built with, and arm64 also what its guest tests.
CROSS = arm64 ppc64el armhf
MINIMAL = -Dauto_features=disabled -Dwerror=true -Doptimization=1 -Ddebug=false
cross = $(MINIMAL) $(addprefix --cross-file=,build/guests/$1/sysroot.ini cross/$1.ini cross/clang.ini)
OPTIONS_arm64 = $(call cross,arm64) -Dlibpfm=enabled -Dlibbpf=enabled
OPTIONS_ppc64el = $(call cross,ppc64el)
OPTIONS_armhf = $(call cross,armhf)

.PHONY: all deps demo test test-guests lint format bench install clean
.PRECIOUS: build/%/build.ninja build/guests/%/ready

all: compile-release

build/%/build.ninja:
	meson setup $(@D) $(OPTIONS_$*)

compile-%: build/%/build.ninja
	ninja -C build/$*

build/guests/%/ready:
	scripts/guest-files $* $(@D)

$(CROSS:%=build/%/build.ninja): build/%/build.ninja: | build/guests/%/ready
	meson setup $(@D) $(OPTIONS_$*)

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

test-guests:
	@scripts/deps build guests
	$(MAKE) -j2 all $(CROSS:%=compile-%) build/guests/amd64/ready
	$(PYTHON) -m pytest -n 2 --dist loadfile --build release tests/guests

lint:
	@scripts/deps build lint
	$(MAKE) compile-lint
	scripts/lint

format:
	scripts/lint --fix

bench:
	@scripts/deps build demo bench
	$(MAKE) all
	for part in bench overhead reports; do \
	    $(PYTHON) bench/$$part.py '$(BIN)' 3 build/$$part.json || exit; done
	$(PYTHON) bench/viewer.py '$(BIN)'
	$(PYTHON) bench/daemon.py '$(BIN)'

clean:
	rm -rf build
