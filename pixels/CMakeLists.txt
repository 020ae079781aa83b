linnet_add_library(pixels)
target_link_libraries(linnet_pixels PUBLIC linnet::core)
