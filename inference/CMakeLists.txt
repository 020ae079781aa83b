linnet_add_library(inference)
target_link_libraries(linnet_inference PUBLIC linnet::models linnet::pixels)
linnet_optimise_lightly(linnet_inference EXCEPT src/cells.cpp src/inference.cpp src/masks.cpp)
