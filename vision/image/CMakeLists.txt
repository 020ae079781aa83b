linnet_add_library(image)
target_link_libraries(linnet_image PUBLIC linnet::core)
