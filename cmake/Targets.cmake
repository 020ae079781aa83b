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

# Makes the current folder the library linnet::<name>: public headers in include/, the rest in src/.
# Private headers are included by their path from the project's root.
function(linnet_add_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(linnet_${name} STATIC ${sources})
  add_library(linnet::${name} ALIAS linnet_${name})
  linnet_configure(linnet_${name})
  set_target_properties(linnet_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON
                        OPTIMIZE_DEPENDENCIES ON)
  target_compile_features(linnet_${name} PUBLIC cxx_std_20)
  target_include_directories(linnet_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(linnet_${name} PRIVATE fmt::fmt)
  target_link_libraries(linnet INTERFACE linnet_${name})
  set_property(GLOBAL APPEND PROPERTY LINNET_LIBRARIES linnet_${name})
  # A parent project that sets no build type would otherwise get unoptimised kernels.
  separate_arguments(release_flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS_RELEASE}")
  target_compile_options(linnet_${name} PRIVATE "$<$<CONFIG:>:${release_flags}>")
endfunction()
