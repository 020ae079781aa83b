# For scripts/run: builds the user's file LINNET_SCRIPT into run/script, only when asked by name.
add_executable(linnet_script EXCLUDE_FROM_ALL "${LINNET_SCRIPT}")
set_target_properties(linnet_script PROPERTIES OUTPUT_NAME script
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/run)
target_link_libraries(linnet_script PRIVATE linnet::linnet)

find_package(Eigen3 QUIET NO_MODULE)
if(Eigen3_FOUND)
  target_link_libraries(linnet_script PRIVATE Eigen3::Eigen)
endif()

# A file that includes GoogleTest gets it, and its main function unless the file has its own.
file(STRINGS "${LINNET_SCRIPT}" test_includes REGEX "include *[<\"]g(test|mock)/")
if(test_includes)
  find_package(GTest REQUIRED)
  target_link_libraries(linnet_script PRIVATE GTest::gmock_main)
endif()
