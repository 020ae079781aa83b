# Gives one of Linnet's own targets its warnings and sanitizers. None of it reaches a user's target.
function(linnet_configure target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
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
  set_target_properties(linnet_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_compile_features(linnet_${name} PUBLIC cxx_std_20)
  target_include_directories(linnet_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(linnet_${name} PRIVATE fmt::fmt)
  target_link_libraries(linnet INTERFACE linnet_${name})
  install(TARGETS linnet_${name} EXPORT linnet)
  install(DIRECTORY include/ TYPE INCLUDE)
endfunction()
