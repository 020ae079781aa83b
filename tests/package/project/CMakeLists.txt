# A user's project: one program for each file that the pattern SOURCES matches. It fetches Linnet's
# branch `checked` from LINNET_URL, or else finds an installed one.
cmake_minimum_required(VERSION 3.22)
project(programs LANGUAGES CXX)

set(PART linnet CACHE STRING "The target to link")
if(LINNET_URL)
  include(FetchContent)
  FetchContent_Declare(linnet GIT_REPOSITORY ${LINNET_URL} GIT_TAG origin/checked)
  FetchContent_MakeAvailable(linnet)
else()
  find_package(linnet 0.1 REQUIRED ${PART})
endif()

file(GLOB sources ${SOURCES})
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE linnet::${PART})
endforeach()
