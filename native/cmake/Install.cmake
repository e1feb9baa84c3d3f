# Installs the library, its header and the files that find_package(glinfer) reads.
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/glinfer")

install(TARGETS glinfer EXPORT glinfer-targets)
install(FILES native/glinfer.h TYPE INCLUDE)
install(EXPORT glinfer-targets NAMESPACE glinfer:: DESTINATION "${package_folder}")

# Each release keeps all of the C API of those before it.
write_basic_package_version_file(glinfer-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES native/cmake/glinfer-config.cmake "${PROJECT_BINARY_DIR}/glinfer-config-version.cmake"
    DESTINATION "${package_folder}")
