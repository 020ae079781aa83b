find_package(GTest REQUIRED)

# Builds tests/<folder>/*.cpp into <folder>_tests, linked with the other arguments.
function(linnet_add_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  linnet_configure(${folder}_tests)
  # The tests spend their time in the library, so optimising them only slows the build.
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_include_directories(${folder}_tests PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} fmt::fmt GTest::gmock GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
endfunction()

linnet_add_tests(core linnet::core)
linnet_add_tests(ops linnet::ops)

linnet_add_tests(nn linnet::nn)
target_compile_definitions(nn_tests PRIVATE
                           LINNET_TEST_STEPS="${CMAKE_CURRENT_SOURCE_DIR}/nn/steps.safetensors")
add_executable(exchange_step EXCLUDE_FROM_ALL nn/tools/exchange_step.cpp)
linnet_configure(exchange_step)
target_link_libraries(exchange_step PRIVATE linnet::nn)

find_package(ZLIB REQUIRED)
linnet_add_tests(data linnet::data ZLIB::ZLIB)
target_compile_definitions(data_tests PRIVATE
                           LINNET_TEST_IMAGES="${CMAKE_CURRENT_SOURCE_DIR}/data/images")
