# Installs the libraries, their headers, the command, and what find_package(linnet) reads.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# What is installed may run on any CPU, so a build for this one is completed first.
if(isa_definitions)
  install(CODE "
    message(STATUS \"Compiling the kernels for every instruction set\")
    cmake_host_system_information(RESULT jobs QUERY NUMBER_OF_LOGICAL_CORES)
    execute_process(COMMAND \"${CMAKE_COMMAND}\" -DLINNET_ALL_ISAS=ON \"${CMAKE_BINARY_DIR}\"
                    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND \"${CMAKE_COMMAND}\" --build \"${CMAKE_BINARY_DIR}\" --parallel \${jobs}
                    COMMAND_ERROR_IS_FATAL ANY)")
endif()

get_property(libraries GLOBAL PROPERTY LINNET_LIBRARIES)
install(TARGETS ${libraries} EXPORT linnet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(library ${libraries})
  get_target_property(folder ${library} SOURCE_DIR)
  if(EXISTS ${folder}/include)
    install(DIRECTORY ${folder}/include/ TYPE INCLUDE)
  endif()
endforeach()

if(TARGET linnet_cli)
  install(TARGETS linnet_cli)
endif()
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/linnet RENAME copyright)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/linnet)
install(EXPORT linnet NAMESPACE linnet:: FILE linnetTargets.cmake DESTINATION ${config_dir})
configure_file(cmake/linnetConfig.cmake.in config/linnetConfig.cmake @ONLY)
write_basic_package_version_file(config/linnetConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/config/ DESTINATION ${config_dir})
