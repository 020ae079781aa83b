add_custom_target(fuzzers)

# Builds <name>_fuzzer. The sources that match the other arguments are compiled into it, so that
# their coverage guides it.
function(linnet_add_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp ${sources})
  linnet_configure(${name}_fuzzer)
  target_compile_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  target_include_directories(${name}_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}
                             ${PROJECT_SOURCE_DIR}/nn/include)
  target_link_libraries(${name}_fuzzer PRIVATE linnet::core fmt::fmt ZLIB::ZLIB
                        nlohmann_json::nlohmann_json)
  add_dependencies(fuzzers ${name}_fuzzer)
endfunction()

linnet_add_fuzzer(idx data/src/idx.cpp)
linnet_add_fuzzer(safetensors nn/src/safetensors/*.cpp)
