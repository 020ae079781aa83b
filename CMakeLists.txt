cmake_minimum_required(VERSION 3.22)
project(linnet VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Fast training of convolutional networks on the CPU")

option(LINNET_BUILD_TESTS "Build the tests" OFF)
option(LINNET_BUILD_BENCHMARKS "Build the kernel benchmarks" OFF)
option(LINNET_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_BUILD_COMMAND "Build the linnet command" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_BUILD_PYTHON "Build the Python package" OFF)
option(LINNET_INSTALL "Install Linnet with the project" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_UNITY_BUILD "Compile each folder as one file: quicker from clean, slower after an edit" ON)
option(LINNET_ALL_ISAS "Compile kernels for every instruction set, not just those that this CPU uses" ON)
option(LINNET_WERROR "Treat warnings as errors" OFF)
option(LINNET_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/InstructionSets.cmake)

foreach(folder core ops nn deploy vision/image vision/model vision/data vision/train)
  add_subdirectory(${folder})
endforeach()
# A program that links only linnet::deploy can read the images that it calibrates and predicts on.
target_link_libraries(linnet_deploy INTERFACE linnet::data)
add_library(linnet::linnet ALIAS linnet_train)
add_library(linnet::layers ALIAS linnet_nn)

if(LINNET_BUILD_COMMAND OR LINNET_BUILD_TESTS OR LINNET_BUILD_PYTHON)
  add_subdirectory(cli)
endif()

if(LINNET_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(LINNET_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Package.cmake)
  endif()
endif()

if(EXISTS "${LINNET_SCRIPT}")
  include(cmake/Script.cmake)
endif()

if(LINNET_BUILD_EXAMPLES OR LINNET_BUILD_TESTS)
  add_subdirectory(examples)
endif()

if(LINNET_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  # Ubuntu 22.04's Highway has no CMake package.
  add_test(NAME old_highway COMMAND ${CMAKE_COMMAND} -S ${PROJECT_SOURCE_DIR} -B old_highway
           -G ${CMAKE_GENERATOR} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
           -DCMAKE_DISABLE_FIND_PACKAGE_hwy=ON)
  set_tests_properties(old_highway PROPERTIES PASS_REGULAR_EXPRESSION "needs hwy 1.0.3.*git clone")
endif()

if(LINNET_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
