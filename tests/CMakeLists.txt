find_package(GTest REQUIRED)

# Gives a test program its flags, and the headers that all of them would otherwise parse.
function(linnet_configure_tests target)
  linnet_configure(${target})
  # The tests spend their time in the library, so optimising them only slows the build.
  target_compile_options(${target} PRIVATE -O0)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE fmt::fmt nlohmann_json::nlohmann_json GTest::gmock)
  if(NOT target STREQUAL linnet_test_headers)
    target_precompile_headers(${target} REUSE_FROM linnet_test_headers)
  endif()
endfunction()

add_library(linnet_test_headers OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
linnet_configure_tests(linnet_test_headers)
target_precompile_headers(linnet_test_headers PRIVATE <filesystem> <fstream> <fmt/format.h>
                          <fmt/ranges.h> <gmock/gmock.h> <nlohmann/json.hpp>)

# Builds <path>/*.cpp into <its last folder>_tests, linked with the other arguments.
function(linnet_add_tests path)
  file(GLOB sources CONFIGURE_DEPENDS ${path}/*.cpp)
  cmake_path(GET path FILENAME folder)
  add_executable(${folder}_tests ${sources})
  linnet_configure_tests(${folder}_tests)
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT_MODIFICATION
                       LSAN_OPTIONS=set:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.txt)
endfunction()

add_test(NAME layout COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/layout.cmake)

find_package(Eigen3 REQUIRED NO_MODULE)
linnet_add_tests(eigen linnet::ops Eigen3::Eigen)
linnet_add_tests(core linnet::core)
add_executable(untested_isas core/tools/untested_isas.cpp)
linnet_configure_tests(untested_isas)
target_link_libraries(untested_isas PRIVATE linnet::core)
add_test(NAME untested_isas COMMAND untested_isas)
set_tests_properties(untested_isas PROPERTIES ENVIRONMENT LINNET_ISA=baseline PASS_REGULAR_EXPRESSION
                     "Not tested.*AVX2, AVX-VNNI, AVX-512, AVX-512 VNNI, AVX-512 BF16, AMX")
linnet_add_tests(ops linnet::ops)

linnet_add_tests(nn linnet::nn)
target_compile_definitions(nn_tests PRIVATE
                           LINNET_TEST_STEPS="${CMAKE_CURRENT_SOURCE_DIR}/nn/steps.safetensors"
                           LINNET_TEST_GOLDEN="${CMAKE_CURRENT_SOURCE_DIR}/golden")
set_tests_properties(nn PROPERTIES COST 80)

find_package(ZLIB REQUIRED)
linnet_add_tests(vision/data linnet::data ZLIB::ZLIB)
target_compile_definitions(data_tests PRIVATE
                           LINNET_TEST_IMAGES="${CMAKE_CURRENT_SOURCE_DIR}/vision/data/images")

linnet_add_tests(vision/train linnet::linnet)
target_compile_definitions(train_tests PRIVATE
                           LINNET_STORED_FILES="${CMAKE_CURRENT_SOURCE_DIR}/stored")

linnet_add_tests(deploy linnet::linnet)
target_compile_definitions(deploy_tests PRIVATE LINNET_TEST_GOLDEN="${CMAKE_CURRENT_SOURCE_DIR}/golden"
                           LINNET_STORED_FILES="${CMAKE_CURRENT_SOURCE_DIR}/stored"
                           LINNET_HAS_ONNX=$<BOOL:${LINNET_HAS_ONNX}>)
add_executable(export_cases EXCLUDE_FROM_ALL deploy/tools/export_cases.cpp)
linnet_configure_tests(export_cases)
target_link_libraries(export_cases PRIVATE linnet::linnet)
target_compile_definitions(export_cases PRIVATE
                           LINNET_STORED_FILES="${CMAKE_CURRENT_SOURCE_DIR}/stored")

# libFuzzer comes with Clang.
if(LINNET_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)
endif()

linnet_add_tests(cli linnet::linnet)
add_dependencies(cli_tests linnet_cli)
# The longest test has an entry of its own, and starts first.
add_test(NAME cli_defects COMMAND cli_tests --gtest_brief=1 --gtest_filter=*RareDefect*)
set_tests_properties(cli_defects PROPERTIES COST 100)
set_tests_properties(cli PROPERTIES COST 90 ENVIRONMENT GTEST_FILTER=-*RareDefect*)
target_compile_definitions(cli_tests PRIVATE LINNET_COMMAND="$<TARGET_FILE:linnet_cli>"
                           LINNET_HAS_ONNX=$<BOOL:${LINNET_HAS_ONNX}>)

linnet_add_tests(examples linnet::linnet)
add_dependencies(examples_tests classify_sequences denoise distil find_defects first_script keypoints
                 my_network retrain_host retrieval training_loop)
target_compile_definitions(examples_tests PRIVATE LINNET_EXAMPLES="$<TARGET_FILE_DIR:my_network>")
add_test(NAME custom_op_example COMMAND custom_op_test --gtest_brief=1)
if(TARGET predict_mat)
  add_test(NAME predict_mat COMMAND predict_mat ${CMAKE_CURRENT_SOURCE_DIR}/stored/graph-v1.safetensors)
  set_tests_properties(predict_mat PROPERTIES PASS_REGULAR_EXPRESSION "^light 0.507")
endif()

add_subdirectory(docs)

if(LINNET_HAS_MPI)
  find_program(LINNET_MPIRUN NAMES mpirun.openmpi mpirun REQUIRED)
  linnet_add_tests(distributed linnet::linnet PkgConfig::LINNET_MPI)
  add_dependencies(distributed_tests linnet_cli data_parallel)
  set_tests_properties(distributed PROPERTIES COST 110)
  target_compile_definitions(distributed_tests PRIVATE OMPI_SKIP_MPICXX
    LINNET_MPIRUN="${LINNET_MPIRUN}" LINNET_COMMAND="$<TARGET_FILE:linnet_cli>"
    LINNET_TESTS="$<TARGET_FILE:distributed_tests>" LINNET_EXAMPLE="$<TARGET_FILE:data_parallel>")
endif()

# A sanitized library is not one to install.
if(LINNET_INSTALL AND NOT LINNET_SANITIZE)
  linnet_add_tests(package linnet::linnet)
  add_dependencies(package_tests linnet_cli)
  target_compile_definitions(package_tests PRIVATE
    LINNET_CMAKE="${CMAKE_COMMAND}" LINNET_GENERATOR="${CMAKE_GENERATOR}"
    LINNET_SETTINGS="${CMAKE_CURRENT_BINARY_DIR}/settings.cmake"
    LINNET_SOURCE_DIR="${PROJECT_SOURCE_DIR}" LINNET_BINARY_DIR="${PROJECT_BINARY_DIR}")
  configure_file(package/settings.cmake.in settings.cmake @ONLY)
endif()
