# The C sources of each thing that is built, as patterns relative to this folder.
# The makefiles include this file. CMakeLists.txt and build_extension.py parse it, so each list is one line of plain words.

EXTENSION_SOURCES := *.c library/*.c plugin/fingerprint.c
LIBRARY_SOURCES := *.c library/*.c
PLUGIN_SOURCES := *.c library/*.c plugin/*.c
GSTREAMER_SOURCES := gstreamer/*.c
