# Gives one of Linnet's own targets its warnings and sanitizers. None of it reaches a user's target.
function(linnet_configure target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  # Most of a file's time goes to the headers, which one translation unit parses once.
  if(LINNET_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -fno-math-errno
                         $<$<BOOL:${LINNET_WERROR}>:-Werror>)
  # GCC then collects its garbage only from 1 GB, which saves a seventh of its time.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1000000>)
  if(LINNET_SANITIZE)
    target_compile_definitions(${target} PRIVATE LINNET_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    # Accesses to the stack that Clang proves safe, such as a kernel's to its sums, need no check.
    target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-mllvm -asan-use-stack-safety>")
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
endfunction()

# What the libraries share among themselves: ops/kernels/, and each folder's internal/, by their
# paths from the project's root. tests/layout.cmake checks who includes what.
add_library(linnet_internal INTERFACE)
target_include_directories(linnet_internal INTERFACE ${PROJECT_SOURCE_DIR})

# What all of the library's code is compiled with.
function(linnet_configure_library target)
  linnet_configure(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:fmt::fmt-header-only>
                        $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
                        $<BUILD_INTERFACE:linnet_internal>)
  # So that a linker can leave out what a program never calls.
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
  # A parent project that sets no build type would otherwise get unoptimised kernels.
  separate_arguments(release_flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS_RELEASE}")
  target_compile_options(${target} PRIVATE "$<$<CONFIG:>:${release_flags}>")
endfunction()

# The large headers that most folders include are parsed once, here.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
add_library(linnet_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
linnet_configure_library(linnet_precompiled)
target_precompile_headers(linnet_precompiled PRIVATE <algorithm> <chrono> <filesystem> <fstream>
                          <functional> <map> <mutex> <set> <span> <sstream> <variant>
                          <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)

# Makes the current folder the library linnet::<name>, with any public headers in include/. Further
# arguments are its sources, if it takes only some of the folder's.
function(linnet_add_library name)
  set(sources ${ARGN})
  if(NOT sources)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(linnet_${name} STATIC ${sources})
  add_library(linnet::${name} ALIAS linnet_${name})
  linnet_configure_library(linnet_${name})
  set_target_properties(linnet_${name} PROPERTIES EXPORT_NAME ${name} OPTIMIZE_DEPENDENCIES ON)
  target_compile_features(linnet_${name} PUBLIC cxx_std_20)
  target_include_directories(linnet_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  set_property(GLOBAL APPEND PROPERTY LINNET_LIBRARIES linnet_${name})
  # OpenMP's flag does not suit that precompiled header, and the kernels have their own.
  if(NOT name MATCHES "core|kernels")
    target_precompile_headers(linnet_${name} REUSE_FROM linnet_precompiled)
  endif()
endfunction()

# Code that runs once an epoch, or once a file, compiles in half the time with less optimisation. This
# lowers it for all of a target's sources, except those that match the patterns after EXCEPT.
function(linnet_optimise_lightly target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" EXCEPT)
  # At -Og, GCC takes an empty std::optional for an uninitialised one.
  set(light "$<$<NOT:$<CONFIG:Debug>>:-Og;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>>")
  # A program that only predicts links these libraries, whose cold code is a third smaller at -Os. Without
  # GCC's slowest passes, that compiles about as quickly. Its macro would rule out the precompiled header.
  if(target MATCHES "^linnet_(core|ops|nn|graph|runtime)$" AND NOT LINNET_SANITIZE)
    set(small -Os -U__OPTIMIZE_SIZE__)
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
      list(APPEND small -fno-code-hoisting -fno-devirtualize -fno-expensive-optimizations -fno-gcse -fno-ipa-cp
           -fno-ipa-icf -fno-ipa-sra -fno-schedule-insns2 -fno-tree-pre -fno-tree-pta -fno-tree-vrp
           -Wno-maybe-uninitialized)
    else()
      list(APPEND small -Xclang -fno-validate-pch)
    endif()
    set(light "$<$<NOT:$<CONFIG:Debug>>:${small}>")
  endif()
  # Clang's -Og is the -O1 that sanitized builds have anyway. Its precompiled headers suit -O0 as well.
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_BUILD_TYPE STREQUAL Debug)
    set(light -O0 -Xclang -fno-validate-pch)
  endif()
  if(NOT given_EXCEPT)
    target_compile_options(${target} PRIVATE "${light}")
    return()
  endif()
  file(GLOB hot CONFIGURE_DEPENDS ${given_EXCEPT})
  get_target_property(cold ${target} SOURCES)
  list(REMOVE_ITEM cold ${hot})
  if(LINNET_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    set_source_files_properties(${hot} PROPERTIES UNITY_GROUP hot)
    set_source_files_properties(${cold} PROPERTIES UNITY_GROUP cold)
    set(cold ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_cold_cxx.cxx)
  endif()
  set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS "${light}")
endfunction()
