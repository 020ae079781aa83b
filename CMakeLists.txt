cmake_minimum_required(VERSION 3.22)
project(linnet VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Fast training of convolutional networks on the CPU")

option(LINNET_BUILD_TESTS "Build the tests" OFF)
option(LINNET_BUILD_BENCHMARKS "Build the kernel benchmarks" OFF)
option(LINNET_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_BUILD_COMMAND "Build the linnet command" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_INSTALL "Install Linnet with the project" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_UNITY_BUILD "Compile each folder as one file: quicker from clean, slower after an edit" ON)
option(LINNET_WERROR "Treat warnings as errors" OFF)
option(LINNET_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

include(cmake/Targets.cmake)

find_package(OpenMP REQUIRED COMPONENTS CXX)
# A parent project may bring its own.
if(NOT TARGET fmt::fmt)
  find_package(fmt REQUIRED)
endif()
if(NOT TARGET hwy::hwy)
  find_package(hwy REQUIRED)
endif()

add_library(linnet INTERFACE)
add_library(linnet::linnet ALIAS linnet)
target_include_directories(linnet INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

add_subdirectory(core)
add_subdirectory(ops)
add_subdirectory(nn)
add_subdirectory(data)
add_subdirectory(deploy)
add_subdirectory(train)

if(LINNET_BUILD_COMMAND OR LINNET_BUILD_TESTS)
  add_subdirectory(cli)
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
endif()

if(LINNET_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
