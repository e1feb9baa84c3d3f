# make android-plan   save the face tracker as the asset of the sample app
# make check-cmake    build and install the C library with CMake, and use it from another project
# make test-android   test the Java API and the sample on the desktop; with BIONIC=clone, link for Android too

.PHONY: android-plan check-cmake test-android

SAMPLE_PLAN := native/android/sample/src/main/assets/face.glplan

# Any SDK's android.jar of API level 23 or later will do.
ANDROID_TOOLS := $(BUILD)/android-tools
ANDROID_JAR ?= $(ANDROID_TOOLS)/usr/share/java/com.android.android-23.jar
DX_JAR ?= $(ANDROID_TOOLS)/usr/share/java/com.android.dx.jar

ANDROID_PACKAGES := cmake default-jdk-headless junit4 aapt android-framework-res dexdump
ifdef BIONIC
ANDROID_PACKAGES += clang lld
endif

android-plan: $(EXTENSION)
	mkdir -p $(dir $(SAMPLE_PLAN))
	PYTHONPATH=examples $(BIN)/python native/android/sample/save_plan.py $(SAMPLE_PLAN)

check-cmake: test-packages $(VENV)/has-dev-tools $(EXTENSION)
	@.ci/need-packages cmake
	$(BIN)/python -m pytest tests/android/check_cmake.py

test-android: test-packages $(VENV)/has-dev-tools $(EXTENSION) $(ANDROID_JAR) $(DX_JAR)
	@.ci/need-packages $(ANDROID_PACKAGES)
	ANDROID_JAR="$(abspath $(ANDROID_JAR))" DX_JAR="$(abspath $(DX_JAR))" BIONIC="$(BIONIC)" \
	    $(BIN)/python -m pytest -rs tests/android/check_*.py

$(ANDROID_TOOLS)/%/com.android.android-23.jar $(ANDROID_TOOLS)/%/com.android.dx.jar:
	@.ci/need-packages debian-archive-keyring
	tests/android/fetch-tools $(ANDROID_TOOLS)
