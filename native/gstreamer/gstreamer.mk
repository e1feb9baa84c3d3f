# make gstreamer           build the GStreamer element, which needs GStreamer's GL headers
# make install-gstreamer   put it in GSTREAMER_PLUGINS, which by default is the user's own folder of plugins
# make test-gstreamer      test it under gst-launch-1.0

.PHONY: gstreamer install-gstreamer test-gstreamer

GSTREAMER_PLUGINS ?= $(or $(XDG_DATA_HOME),$(HOME)/.local/share)/gstreamer-1.0/plugins
GSTREAMER_MODULE := 'gstreamer-gl-1.0 >= 1.20'
GSTREAMER_ELEMENT := $(BUILD)/gstreamer/libgstglinfer.so
GSTREAMER_PACKAGES := libgstreamer-plugins-base1.0-dev gstreamer1.0-tools gstreamer1.0-gl gstreamer1.0-plugins-base

gstreamer: $(GSTREAMER_ELEMENT)

# The C API is not exported, so an application may also have a libglinfer of its own.
$(GSTREAMER_ELEMENT): $(call sources,$(GSTREAMER_SOURCES)) $(BUILD)/libglinfer.a $(HEADERS)
	@pkg-config --exists $(GSTREAMER_MODULE) || { echo "Expected the headers of GStreamer 1.20 or later." \
	    "On Debian and Ubuntu: apt-get install $(GSTREAMER_PACKAGES)"; exit 1; }
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(WARNINGS) -shared -fPIC -fvisibility=hidden -DVERSION='"$(VERSION)"' $(CPPFLAGS) $(CFLAGS) \
	    $(LDFLAGS) -Wl,--no-undefined -Wl,--exclude-libs,ALL $(filter-out %.h %.def,$^) \
	    $$(pkg-config --cflags --libs $(GSTREAMER_MODULE)) $(LIBS) -lm -o $@

install-gstreamer: $(GSTREAMER_ELEMENT)
	install -D -m 755 $< "$(DESTDIR)$(GSTREAMER_PLUGINS)/$(<F)"

test-gstreamer: test-packages $(VENV)/has-dev-tools $(EXTENSION)
	@.ci/need-packages $(GSTREAMER_PACKAGES)
	$(BIN)/python -m pytest tests/gstreamer/check_element.py
