.PHONY: plugin

plugin: $(BUILD)/libglinfer_delegate.so

$(BUILD)/libglinfer_delegate.so: $(call objects,$(PLUGIN_SOURCES),$(BUILD)) native/plugin/exports.map
	$(CC) -shared -Wl,-soname,$(@F) -Wl,--no-undefined -Wl,--version-script=native/plugin/exports.map \
	    $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(LIBS) -o $@
