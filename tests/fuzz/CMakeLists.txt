add_custom_target(fuzzers)

# Builds <name>_fuzzer. The sources that match the other arguments are compiled into it, so that
# their coverage guides it, and the library supplies the rest.
function(linnet_add_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp ${sources})
  linnet_configure(${name}_fuzzer)
  target_compile_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  # The library's unity objects define the same functions again. The linker takes the first.
  target_link_options(${name}_fuzzer PRIVATE LINKER:--allow-multiple-definition)
  target_include_directories(${name}_fuzzer PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_fuzzer PRIVATE linnet::data linnet::nn fmt::fmt
                        nlohmann_json::nlohmann_json)
  add_dependencies(fuzzers ${name}_fuzzer)
endfunction()

linnet_add_fuzzer(idx vision/data/src/idx.cpp)
linnet_add_fuzzer(safetensors nn/src/safetensors/*.cpp)
linnet_add_fuzzer(split_record vision/data/src/split_record.cpp)
linnet_add_fuzzer(yolo_rows vision/data/formats/yolo_rows.cpp vision/data/boxes/outlines.cpp)
linnet_add_fuzzer(pnm vision/data/codecs/pnm.cpp)
linnet_add_fuzzer(table vision/data/table/rows.cpp vision/data/table/table*.cpp
                  vision/data/table/cell*.cpp vision/data/table/column_roles.cpp
                  vision/data/table/target_kind.cpp)
target_include_directories(table_fuzzer SYSTEM PRIVATE ${LINNET_CSV_INCLUDE_DIR})
