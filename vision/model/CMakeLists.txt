cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH vision)
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp ${vision}/tasks/*/predict*.cpp)
linnet_add_library(runtime ${sources})
target_link_libraries(linnet_runtime PUBLIC linnet::graph linnet::image)
linnet_optimise_lightly(linnet_runtime EXCEPT src/inference.cpp ${vision}/tasks/detect/predict.cpp
                        ${vision}/tasks/segment/predict.cpp)
target_link_options(linnet_runtime INTERFACE
                    $<IF:$<PLATFORM_ID:Darwin>,LINKER:-dead_strip,LINKER:--gc-sections>)
