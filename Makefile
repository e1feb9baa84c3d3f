# make demo          segment a portrait on the GPU, and write build/demo.png
# make test          run the tests, but for the slow ones
# make test-slow     run those: all op cases with other limits and in float16, and sweeps of tilings and switches
# make lint          check style and types
# make check-wheel   install the sdist, the wheel and the git URL in clean environments, and try each
# make test-windows  build for Windows with MinGW, and test that under Wine
# make check-video   test video on the GPU, with plans and in a window, which compiles many shaders
# make dist          build wheels for Linux and Windows, and install and run each
# make docs          build the manual and the reference as a site
# make lib           build libglinfer and run_plan, which needs only a C compiler
# make plugin        build libglinfer_delegate.so, a delegate that LiteRT loads; it too needs only a C compiler
# make gstreamer     build the GStreamer element, which needs GStreamer's headers too
# make install       put the library, its header and its pkg-config file under PREFIX
#
# The first nine install what is missing: Debian packages, saying so first, and a virtual environment in VENV.

PYTHON ?= python3
VENV ?= .venv
BUILD ?= build
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
PYTEST_FLAGS ?= -n auto --maxprocesses 8

.PHONY: demo test test-slow lint check-wheel check-video lib install clean demo-packages test-packages
.DELETE_ON_ERROR:

# Python

BIN := $(VENV)/bin
INSTALL_HERE := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable
EXTENSION := native/_native.abi3.so
include native/sources.mk
# The files of one of those lists, and their objects in a folder.
sources = $(wildcard $(addprefix native/,$1))
objects = $(patsubst native/%.c,$2/objects/%.o,$(call sources,$1))
HEADERS := $(call sources,*.h *.def */*.h */*.def)

DEMO_PACKAGES := libegl1 libgles2 libgl1 libgl1-mesa-dri gcc libc6-dev python3-dev python3-venv
TEST_PACKAGES := $(DEMO_PACKAGES) libegl-dev libgles-dev xvfb xauth libglfw3 glslang-tools g++ pkg-config git
ifneq ($(shell uname -m),aarch64)
TEST_PACKAGES += gcc-aarch64-linux-gnu libc6-dev-arm64-cross
endif

demo: $(EXTENSION)
	$(BIN)/python examples/demo.py -o $(BUILD)/demo.png

test: test-packages $(VENV)/has-dev-tools $(EXTENSION)
	$(BIN)/python -m pytest -m 'not slow' $(PYTEST_FLAGS)

test-slow: test-packages $(VENV)/has-dev-tools $(EXTENSION)
	$(BIN)/python -m pytest -m slow $(PYTEST_FLAGS)

# mypy does not see through the mapping of folders in setup.py, so it gets a tree of links.
lint: $(VENV)/has-dev-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(BUILD)/types && mkdir -p $(BUILD)/types/glinfer
	ln -s "$(CURDIR)"/api/* $(foreach folder,converters core delegate interpreter native,"$(CURDIR)/$(folder)") \
	    $(BUILD)/types/glinfer
	MYPYPATH=$(BUILD)/types $(BIN)/mypy -p glinfer

check-wheel: test-packages $(VENV)/has-dev-tools $(EXTENSION)
	$(BIN)/python -m pytest tests/packaging/check_installs.py

check-video: test-packages $(VENV)/has-dev-tools $(EXTENSION)
	$(BIN)/python -m pytest tests/cli/check_video.py

demo-packages:
	@.ci/need-packages $(DEMO_PACKAGES)

test-packages: demo-packages
	@.ci/need-packages $(TEST_PACKAGES)

$(VENV)/has-glinfer: pyproject.toml setup.py | demo-packages
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("expected Python 3.11 or later, but got " \
	    + sys.version.split()[0] + ": name another with make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL_HERE) '.[demo]'
	touch $@

$(VENV)/has-dev-tools: $(VENV)/has-glinfer
	$(INSTALL_HERE) '.[dev]'
	touch $@

# The step above may just have built it, after make looked at its age.
$(EXTENSION): $(call sources,$(EXTENSION_SOURCES)) $(HEADERS) native/sources.mk native/build_extension.py \
    | $(VENV)/has-glinfer
	@test -f $@ && test -z "$$(find $^ -newer $@)" || { echo "Rebuilding the C extension"; $(INSTALL_HERE) . --no-deps; }
	@touch $@

# C

CFLAGS ?= -O2
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
# Android wants SONAME=libglinfer.so, and LIBS=-ldl.
SONAME ?= libglinfer.so.1
LIBS ?= -ldl -lpthread
WARNINGS := -Wall -Wextra
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
OBJECTS := $(call objects,$(LIBRARY_SOURCES),$(BUILD))

lib: $(BUILD)/libglinfer.so $(BUILD)/libglinfer.a $(BUILD)/run_plan

$(BUILD)/objects/%.o: native/%.c $(HEADERS)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(WARNINGS) -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/libglinfer.so: $(OBJECTS)
	$(CC) -shared -Wl,-soname,$(SONAME) -Wl,--no-undefined $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@
	test $(SONAME) = $(@F) || ln -sf $(@F) $(@D)/$(SONAME)

# The objects are joined first, so that the names they share can be hidden from the application.
$(BUILD)/libglinfer.a: $(OBJECTS)
	$(CC) -r -nostdlib $^ -o $(BUILD)/objects/libglinfer.o
	$(OBJCOPY) --localize-hidden $(BUILD)/objects/libglinfer.o
	$(AR) rcs $@ $(BUILD)/objects/libglinfer.o

$(BUILD)/render_and_run $(BUILD)/face_tracker: EXAMPLE_LIBS := -lEGL -lGLESv2
$(BUILD)/run_plan $(BUILD)/render_and_run $(BUILD)/face_tracker: $(BUILD)/%: examples/c/%.c $(BUILD)/libglinfer.a \
    examples/c/output_file.h
	$(CC) -std=c99 -pedantic $(WARNINGS) -Inative $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(filter-out %.h,$^) $(EXAMPLE_LIBS) $(LIBS) -o $@

install: lib
	install -d "$(DESTDIR)$(PREFIX)/include" "$(DESTDIR)$(LIBDIR)/pkgconfig"
	install -m 644 native/glinfer.h "$(DESTDIR)$(PREFIX)/include"
	install -m 644 $(BUILD)/libglinfer.a "$(DESTDIR)$(LIBDIR)"
	install -m 755 $(BUILD)/libglinfer.so "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	test $(SONAME) = libglinfer.so || ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libglinfer.so"
	printf '%s\n' "prefix=$$(cd "$(DESTDIR)$(PREFIX)" && $(if $(DESTDIR),echo "$(PREFIX)",pwd))" \
	    'libdir=$(subst $(PREFIX)/,$${prefix}/,$(LIBDIR))' '' 'Name: glinfer' \
	    'Description: Runs compiled .tflite models on OpenGL compute shaders' 'Version: $(VERSION)' \
	    'Cflags: -I"$${prefix}/include"' 'Libs: -L"$${libdir}" -lglinfer' 'Libs.private: $(LIBS)' \
	    > "$(DESTDIR)$(LIBDIR)/pkgconfig/glinfer.pc"

include native/android/android.mk
include tests/drivers/drivers.mk
include tests/windows/windows.mk
include native/plugin/plugin.mk
include native/gstreamer/gstreamer.mk
include native/wheels/wheels.mk
include docs/site/site.mk

clean:
	rm -rf build dist $(EXTENSION)
