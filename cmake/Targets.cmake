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
  if(LINNET_SANITIZE)
    target_compile_definitions(${target} PRIVATE LINNET_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
endfunction()

# What the libraries share among themselves: kernels/, and each folder's internal/, by their paths
# from the project's root. tests/layout.cmake checks who includes what.
add_library(linnet_internal INTERFACE)
target_include_directories(linnet_internal INTERFACE ${PROJECT_SOURCE_DIR})

# Makes the current folder the library linnet::<name>, with any public headers in include/. Further
# arguments are its sources, if it takes only some of the folder's.
function(linnet_add_library name)
  set(sources ${ARGN})
  if(NOT sources)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(linnet_${name} STATIC ${sources})
  add_library(linnet::${name} ALIAS linnet_${name})
  linnet_configure(linnet_${name})
  set_target_properties(linnet_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON
                        OPTIMIZE_DEPENDENCIES ON)
  target_compile_features(linnet_${name} PUBLIC cxx_std_20)
  target_include_directories(linnet_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(linnet_${name} PRIVATE $<BUILD_INTERFACE:fmt::fmt-header-only>
                        $<BUILD_INTERFACE:linnet_internal>)
  # So that a linker can leave out what a program never calls.
  target_compile_options(linnet_${name} PRIVATE -ffunction-sections -fdata-sections)
  target_link_libraries(linnet INTERFACE linnet_${name})
  set_property(GLOBAL APPEND PROPERTY LINNET_LIBRARIES linnet_${name})
  # A parent project that sets no build type would otherwise get unoptimised kernels.
  separate_arguments(release_flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS_RELEASE}")
  target_compile_options(linnet_${name} PRIVATE "$<$<CONFIG:>:${release_flags}>")
endfunction()

# Makes linnet::<name> stand for the other arguments.
function(linnet_add_bundle name)
  add_library(linnet_${name} INTERFACE)
  add_library(linnet::${name} ALIAS linnet_${name})
  set_target_properties(linnet_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(linnet_${name} INTERFACE ${ARGN})
  set_property(GLOBAL APPEND PROPERTY LINNET_LIBRARIES linnet_${name})
endfunction()
