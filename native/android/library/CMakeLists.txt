# Builds libglinfer_jni, which holds all of libglinfer. Gradle runs this for Android, and the tests for the desktop too.
cmake_minimum_required(VERSION 3.21)
project(glinfer_jni LANGUAGES C)

set(GLINFER_STATIC ON)
add_subdirectory(../../.. glinfer)

add_library(glinfer_jni SHARED src/main/c/glinfer_jni.c)
set_target_properties(glinfer_jni PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
# JNI fixes the parameters of each function, whether it needs them or not.
target_compile_options(glinfer_jni PRIVATE -Wall -Wextra -Wno-unused-parameter)
target_link_libraries(glinfer_jni PRIVATE glinfer::glinfer)
# The C API is not exported, so an app may also have a libglinfer of its own.
target_link_options(glinfer_jni PRIVATE "LINKER:--exclude-libs,ALL" "LINKER:--no-undefined")

# The NDK has jni.h among its system headers. Elsewhere it comes with the JDK.
if(NOT ANDROID)
    find_path(JNI_FOLDER jni.h HINTS ENV JAVA_HOME PATHS /usr/lib/jvm/default-java PATH_SUFFIXES include REQUIRED)
    target_include_directories(glinfer_jni SYSTEM PRIVATE "${JNI_FOLDER}" "${JNI_FOLDER}/linux")
endif()
