# Finds what every build needs, and names the oldest version that works.

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11 OR
   CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14)
  message(FATAL_ERROR "Linnet needs GCC 11 or Clang 14, but ${CMAKE_CXX_COMPILER} is version "
          "${CMAKE_CXX_COMPILER_VERSION}. Install a newer one, such as g++-12, and configure an "
          "empty build folder with -DCMAKE_CXX_COMPILER=g++-12.")
endif()

# Finds `package`, unless a parent project brings its `target`. `advice` tells how to get it.
function(linnet_require package version target advice)
  if(TARGET ${target})
    return()
  endif()
  # Without the version, since a package may refuse a request for an older major one.
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    set(found "none that CMake can use")
  elseif(${package}_VERSION AND ${package}_VERSION VERSION_LESS version)
    set(found "${${package}_VERSION} in ${${package}_DIR}")
    unset(${package}_DIR CACHE)  # So that the next run looks again.
  else()
    return()
  endif()
  message(FATAL_ERROR "Linnet needs ${package} ${version} or later, but found ${found}. ${advice}")
endfunction()

find_package(OpenMP REQUIRED COMPONENTS CXX)
linnet_require(hwy 1.0.3 hwy::hwy [[
That is Highway: libhwy-dev, from Debian 12 and Ubuntu 24.04 on. On Ubuntu 22.04, build it:
  git clone --depth 1 --branch 1.1.0 https://github.com/google/highway
  cmake -S highway -B highway/build -DHWY_ENABLE_{TESTS,EXAMPLES,CONTRIB}=OFF
  cmake --build highway/build && sudo cmake --install highway/build]])
linnet_require(fmt 8.1 fmt::fmt "Install libfmt-dev, or build https://github.com/fmtlib/fmt.")
linnet_require(nlohmann_json 3.10 nlohmann_json::nlohmann_json
               "Install nlohmann-json3-dev, or build https://github.com/nlohmann/json.")
if(LINNET_BUILD_COMMAND OR LINNET_BUILD_TESTS OR LINNET_BUILD_PYTHON)
  linnet_require(CLI11 2.1 CLI11::CLI11
                 "Install libcli11-dev, or build https://github.com/CLIUtils/CLI11.")
endif()
