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

find_package(Eigen3 REQUIRED NO_MODULE)
linnet_add_tests(eigen linnet::ops Eigen3::Eigen)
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

linnet_add_tests(train linnet::linnet)
target_compile_definitions(train_tests PRIVATE
                           LINNET_STORED_FILES="${CMAKE_CURRENT_SOURCE_DIR}/train/stored")

find_package(nlohmann_json REQUIRED)
linnet_add_tests(deploy linnet::linnet nlohmann_json::nlohmann_json)
add_executable(export_cases EXCLUDE_FROM_ALL deploy/tools/export_cases.cpp)
linnet_configure(export_cases)
target_compile_options(export_cases PRIVATE -O0)
target_include_directories(export_cases PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(export_cases PRIVATE linnet::linnet)

linnet_add_tests(cli linnet::linnet nlohmann_json::nlohmann_json)
add_dependencies(cli_tests linnet_cli)
# The longest test has an entry of its own, and starts first.
add_test(NAME cli_defects COMMAND cli_tests --gtest_brief=1 --gtest_filter=*RareDefect*)
set_tests_properties(cli_defects PROPERTIES COST 100)
set_tests_properties(cli PROPERTIES COST 90 ENVIRONMENT GTEST_FILTER=-*RareDefect*)
target_compile_definitions(cli_tests PRIVATE LINNET_COMMAND="$<TARGET_FILE:linnet_cli>"
                           LINNET_HAS_ONNX=$<BOOL:${LINNET_HAS_ONNX}>)

linnet_add_tests(examples linnet::linnet)
add_dependencies(examples_tests classify_sequences denoise first_script my_network retrain_host)
target_compile_definitions(examples_tests PRIVATE LINNET_EXAMPLES="$<TARGET_FILE_DIR:my_network>"
                           LINNET_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_test(NAME custom_op_example COMMAND custom_op_test --gtest_brief=1)

if(LINNET_HAS_MPI)
  find_program(LINNET_MPIRUN NAMES mpirun.openmpi mpirun REQUIRED)
  linnet_add_tests(distributed linnet::linnet nlohmann_json::nlohmann_json PkgConfig::LINNET_MPI)
  add_dependencies(distributed_tests linnet_cli data_parallel)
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
