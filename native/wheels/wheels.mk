# make dist         build the sdist and the wheels for Linux and Windows into DIST, and then install and run each wheel
# make wheels       only build them
#
# Both need an x86-64 machine.

DIST ?= dist
WHEELS := $(abspath $(BUILD))/wheels
SDIST := $(DIST)/glinfer-$(VERSION).tar.gz
ZIG = $$($(BIN)/python -c 'import ziglang; print(ziglang.__path__[0])')/zig

.PHONY: dist wheels sdist wheel-x86_64 wheel-aarch64 wheel-windows arm-packages

dist: wheels test-packages wine-packages $(EXTENSION) $(WHEELS)/python-newer/ready $(WHEELS)/debian-arm64/ready \
    $(WINDOWS_PYTHON)/bcryptprimitives.dll
	GLINFER_DIST="$(abspath $(DIST))" GLINFER_BUILD="$(abspath $(BUILD))" $(BIN)/python -m pytest tests/packaging/check_wheels.py

wheels: wheel-x86_64 wheel-aarch64 wheel-windows

$(VENV)/has-dist-tools: $(VENV)/has-dev-tools
	$(INSTALL_HERE) '.[dist]'
	touch $@

sdist: $(VENV)/has-dist-tools
	$(BIN)/python -m build --quiet --sdist --outdir $(DIST) .

# Linux

# An extension has the stable ABI of the Python whose headers it is compiled with, so that is the oldest one.
$(WHEELS)/python-x86_64/ready: CONDA_PYTHON := linux-64 3.11
$(WHEELS)/python-aarch64/ready: CONDA_PYTHON := linux-aarch64 3.11
$(WHEELS)/python-newer/ready: CONDA_PYTHON := linux-64 3.14
$(WHEELS)/python-%/ready: | $(VENV)/has-dist-tools
	rm -rf "$(@D)"
	$(BIN)/python native/wheels/install_python.py $(CONDA_PYTHON) "$(@D)"
	touch "$@"

# Zig's compiler links against an old glibc for either processor, so no container is needed. auditwheel refuses a wheel
# that needs more than its tag promises. Each is built from the sdist, which has nothing left from earlier builds.
wheel-x86_64 wheel-aarch64: ZIG_CC = $(ZIG) cc -target $*-linux-gnu.2.17
wheel-x86_64 wheel-aarch64: wheel-%: sdist $(WHEELS)/python-%/ready
	rm -rf "$(WHEELS)/$*"
	CC="$(ZIG_CC)" LDSHARED="$(ZIG_CC) -shared -s" CFLAGS=-O2 \
	    CPPFLAGS='-I"$(WHEELS)/python-$*/include/python3.11"' \
	    $(BIN)/python -m pip wheel --quiet --disable-pip-version-check --no-cache-dir --no-deps --wheel-dir "$(WHEELS)/$*" \
	    --config-settings=--build-option=--plat-name=linux_$* $(SDIST)
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --wheel-dir $(DIST) "$(WHEELS)/$*"/*.whl

# Windows

# setuptools cannot build for Windows from Linux. The wheels differ only in the extension, so that is swapped.
wheel-windows: UNPACKED := $(WHEELS)/windows/glinfer-$(VERSION)
wheel-windows: wheel-x86_64 $(WINDOWS)/_native.pyd
	rm -rf "$(WHEELS)/windows"
	$(BIN)/wheel unpack --dest "$(WHEELS)/windows" "$(WHEELS)"/x86_64/*.whl
	rm "$(UNPACKED)/glinfer/$(EXTENSION)"
	$(MINGW)strip $(WINDOWS)/_native.pyd -o "$(UNPACKED)/glinfer/native/_native.pyd"
	sed -i 's/^Tag: .*/Tag: cp311-abi3-win_amd64/' "$(UNPACKED)"/*.dist-info/WHEEL
	$(BIN)/wheel pack --dest-dir $(DIST) "$(UNPACKED)"

# Debian's Python and Mesa for Arm, which are only unpacked. QEMU runs them.

arm-packages:
	@.ci/need-packages qemu-user mmdebstrap debian-archive-keyring

$(WHEELS)/debian-arm64/ready: | arm-packages
	rm -rf "$(@D)" && mkdir -p "$(WHEELS)"
	mmdebstrap --quiet --mode=chrootless --variant=extract --architectures=arm64 \
	    --include=python3,libegl1,libgles2,libgl1-mesa-dri bookworm "$(@D)"
	touch "$@"
