linnet_add_library(runtime)
target_link_libraries(linnet_runtime PUBLIC linnet::graph linnet::image)
linnet_optimise_lightly(linnet_runtime EXCEPT src/cells.cpp src/inference.cpp src/masks.cpp)
target_link_options(linnet_runtime INTERFACE
                    $<IF:$<PLATFORM_ID:Darwin>,LINKER:-dead_strip,LINKER:--gc-sections>)
