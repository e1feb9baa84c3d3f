# make lib-windows    build glinfer.dll, its import library and run_plan.exe with MinGW
# make test-windows   run the tests that concern Windows, in a Windows Python under Wine

MINGW ?= x86_64-w64-mingw32-
WINDOWS := $(BUILD)/windows
# ISO C with no variable-length arrays is what MSVC takes.
WINDOWS_CC = $(MINGW)gcc -std=c11 -pedantic -Wvla $(WARNINGS) $(CFLAGS)
WINDOWS_LIBS := -lopengl32 -lgdi32 -luser32
WINDOWS_EXTENSION := $(call objects,$(EXTENSION_SOURCES),$(WINDOWS))
WINDOWS_PYTHON := $(WINDOWS)/python

WINDOWS_TESTS ?= tests/windows tests/binding tests/c tests/gl tests/ops/test_gpu.py
WINDOWS_PYTEST_FLAGS ?=

.PHONY: lib-windows test-windows mingw-packages wine-packages

mingw-packages:
	@.ci/need-packages gcc-mingw-w64-x86-64-win32

wine-packages: mingw-packages
	@.ci/need-packages wine wine64 xvfb xauth libgl1 libglx-mesa0 libgl1-mesa-dri libegl-dev libgles-dev

# The library

lib-windows: $(WINDOWS)/glinfer.dll $(WINDOWS)/run_plan.exe

$(WINDOWS)/objects/%.o: native/%.c $(HEADERS) | mingw-packages
	@mkdir -p $(@D)
	$(WINDOWS_CC) -DGI_BUILDING_DLL -c $< -o $@

$(WINDOWS)/glinfer.dll: $(call objects,$(LIBRARY_SOURCES),$(WINDOWS))
	$(WINDOWS_CC) -shared $^ $(WINDOWS_LIBS) -Wl,--out-implib,$(@D)/libglinfer.dll.a -o $@

# Resource 1 of type 24 is a program's manifest.
$(WINDOWS)/objects/utf8.o: examples/c/utf8.manifest | mingw-packages
	@mkdir -p $(@D)
	echo '1 24 "$<"' | $(MINGW)windres -o $@

$(WINDOWS)/run_plan.exe: examples/c/run_plan.c examples/c/output_file.h $(WINDOWS)/objects/utf8.o $(WINDOWS)/glinfer.dll
	$(WINDOWS_CC) -Inative $(filter-out %.h,$^) -o $@

# The other examples are written for EGL and ES, whose headers serve any system. Windows exports no function of modern
# GL, so each one that an example names is made a macro that looks it up.
$(WINDOWS)/%.exe: examples/c/%.c tests/windows/egl_on_wgl.c tests/windows/egl_on_wgl.h $(WINDOWS)/objects/utf8.o \
    examples/c/output_file.h $(WINDOWS)/glinfer.dll | wine-packages
	$(WINDOWS_CC) -Inative -idirafter /usr/include -include tests/windows/egl_on_wgl.h -c $< -o $(WINDOWS)/objects/$*.example.o \
	    $$(grep -ow 'gl[A-Z][[:alnum:]]*' $< | sort -u | sed 's/.*/-D&=((PFN\U&\EPROC)find_gl("&"))/')
	$(WINDOWS_CC) -idirafter /usr/include $(WINDOWS)/objects/$*.example.o $(filter-out $< %.h,$^) $(WINDOWS_LIBS) -o $@

# Python

# Later versions ask WMI for the name of the machine, which crashes Wine 8.
$(WINDOWS_PYTHON)/has-packages: pyproject.toml tests/windows/install_wheels.py | $(VENV)/has-glinfer
	rm -rf $(@D)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check 'py-rattler>=0.30'
	$(BIN)/python native/wheels/install_python.py win-64 3.11 $(@D)
	$(BIN)/python tests/windows/install_wheels.py 3.11 $(@D)
	touch $@

$(WINDOWS_PYTHON)/bcryptprimitives.dll: tests/windows/process_prng.c $(WINDOWS_PYTHON)/has-packages | mingw-packages
	$(WINDOWS_CC) -shared $< -lbcrypt -o $@

$(WINDOWS)/_native.pyd: $(WINDOWS_EXTENSION) native/build_extension.py $(WINDOWS_PYTHON)/has-packages
	$(BIN)/python -c 'import runpy; runpy.run_path("native/build_extension.py")["builder"].emit_c_code("$(WINDOWS)/_native.c")'
	$(MINGW)gcc -shared -DMS_WIN64 -Inative -I$(WINDOWS_PYTHON)/include $(WINDOWS)/_native.c $(WINDOWS_EXTENSION) \
	    $(WINDOWS_PYTHON)/python3.dll $(WINDOWS_LIBS) -o $@

test-windows: WARNINGS += -Werror
test-windows: wine-packages lib-windows $(WINDOWS)/render_and_run.exe $(WINDOWS)/face_tracker.exe $(WINDOWS)/_native.pyd \
    $(WINDOWS_PYTHON)/bcryptprimitives.dll
	xvfb-run --auto-servernum --server-args='-screen 0 1280x720x24' tests/windows/in-wine $(WINDOWS) \
	    -m pytest -p no:cacheprovider -o faulthandler_timeout=300 -o faulthandler_exit_on_timeout=true -m 'not toolchain' \
	    $(WINDOWS_PYTEST_FLAGS) $(WINDOWS_TESTS)
