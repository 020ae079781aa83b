# A user's project: one program for each file in SOURCES.
cmake_minimum_required(VERSION 3.22)
project(programs LANGUAGES CXX)

find_package(linnet 0.1 REQUIRED)

file(GLOB sources ${SOURCES}/*.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE linnet::linnet)
endforeach()
