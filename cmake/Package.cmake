# Installs what find_package(linnet) reads.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/linnet)
install(TARGETS linnet EXPORT linnet)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT linnet NAMESPACE linnet:: FILE linnetTargets.cmake DESTINATION ${package_dir})

configure_file(cmake/linnetConfig.cmake.in package/linnetConfig.cmake @ONLY)
write_basic_package_version_file(package/linnetConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
