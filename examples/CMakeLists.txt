# Builds <name>.cpp, linked with Linnet and the other arguments.
function(linnet_add_example name)
  add_executable(${name} ${name}.cpp)
  linnet_configure(${name})
  target_link_libraries(${name} PRIVATE linnet::linnet ${ARGN})
endfunction()

linnet_add_example(classify_sequences)
linnet_add_example(data_parallel)
linnet_add_example(denoise)
linnet_add_example(first_script)
linnet_add_example(my_network)
linnet_add_example(train_mobilenet)
add_subdirectory(retrain)

if(LINNET_BUILD_TESTS)
  find_package(GTest REQUIRED)
  linnet_add_example(custom_op_test GTest::gtest_main)
endif()
