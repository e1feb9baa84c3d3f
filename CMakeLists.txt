# Builds libglinfer as the target glinfer::glinfer, for add_subdirectory or, once installed, for find_package.
cmake_minimum_required(VERSION 3.21)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(glinfer VERSION ${version} LANGUAGES C)

option(GLINFER_STATIC "Build a static library instead of a shared one" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release)
endif()

include(GNUInstallDirs)

# Gives the files of one of the lists in native/sources.mk.
function(glinfer_sources name result)
    file(STRINGS native/sources.mk line REGEX "^${name} := ")
    string(REGEX MATCHALL "[^ ]+\\.c" patterns "${line}")
    list(TRANSFORM patterns PREPEND native/)
    file(GLOB files CONFIGURE_DEPENDS ${patterns})
    set(${result} ${files} PARENT_SCOPE)
endfunction()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS native/sources.mk)

glinfer_sources(LIBRARY_SOURCES sources)
if(GLINFER_STATIC)
    add_library(glinfer STATIC ${sources})
else()
    add_library(glinfer SHARED ${sources})
endif()
add_library(glinfer::glinfer ALIAS glinfer)

# SOVERSION is that of the Makefile's SONAME. CMake leaves it out on Android.
set_target_properties(glinfer PROPERTIES
    C_STANDARD 11
    C_EXTENSIONS ON
    C_VISIBILITY_PRESET hidden
    DEFINE_SYMBOL GI_BUILDING_DLL
    POSITION_INDEPENDENT_CODE ON
    SOVERSION 1)
target_compile_options(glinfer PRIVATE "$<$<C_COMPILER_ID:GNU,Clang>:-Wall;-Wextra>")
target_link_libraries(glinfer PRIVATE ${CMAKE_DL_LIBS})
if(WIN32)
    target_link_libraries(glinfer PRIVATE opengl32 gdi32 user32)
elseif(NOT ANDROID)  # which has its threads in libc
    find_package(Threads REQUIRED)
    target_link_libraries(glinfer PRIVATE Threads::Threads)
endif()

# Users get a folder with only the public header, since native/error.h would hide the C library's <error.h>.
configure_file(native/glinfer.h include/glinfer.h COPYONLY)
target_include_directories(glinfer INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")

# A device with 16 kB pages cannot load a library that is aligned to 4 kB, which is the default before NDK r28.
# The options are public so that they reach a JNI library which links the static one.
if(ANDROID)
    target_link_options(glinfer PUBLIC "LINKER:-z,max-page-size=16384" "LINKER:-z,common-page-size=16384")
endif()

# The delegate that LiteRT loads. It is built only on request: cmake --build . --target glinfer_delegate
if(NOT WIN32)
    glinfer_sources(PLUGIN_SOURCES plugin_sources)
    add_library(glinfer_delegate SHARED EXCLUDE_FROM_ALL ${plugin_sources})
    set_target_properties(glinfer_delegate PROPERTIES C_STANDARD 11 C_EXTENSIONS ON C_VISIBILITY_PRESET hidden)
    target_compile_options(glinfer_delegate PRIVATE $<TARGET_PROPERTY:glinfer,COMPILE_OPTIONS>)
    target_link_libraries(glinfer_delegate PRIVATE ${CMAKE_DL_LIBS} $<TARGET_NAME_IF_EXISTS:Threads::Threads>)
    target_link_options(glinfer_delegate PRIVATE $<TARGET_PROPERTY:glinfer,LINK_OPTIONS>
        "LINKER:--version-script=${PROJECT_SOURCE_DIR}/native/plugin/exports.map")
endif()

if(PROJECT_IS_TOP_LEVEL)
    include(native/cmake/Install.cmake)
endif()
