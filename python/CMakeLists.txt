find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
# From Python 3.12 on, one wheel serves every version.
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
linnet_configure(_native)
target_link_libraries(_native PRIVATE linnet_commands linnet_internal fmt::fmt-header-only
                      ${CMAKE_DL_LIBS})
# Another extension in the process may have its own stb or fmt.
target_link_options(_native PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
# With a RUNPATH, the module would take the system's libcrypto while its libcurl takes the libssl of a
# conda Python. With an RPATH, both follow the interpreter's.
target_link_options(_native PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--disable-new-dtags>)

if(SKBUILD)
  install(TARGETS _native DESTINATION linnet)
else()
  # For PYTHONPATH=build/python.
  set(package ${CMAKE_CURRENT_BINARY_DIR}/linnet)
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/linnet linnet/*.py)
  foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/linnet/${module} ${package}/${module} SYMBOLIC)
  endforeach()
endif()
