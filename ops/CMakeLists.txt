linnet_add_library(ops)
target_link_libraries(linnet_ops PUBLIC linnet::core PRIVATE linnet::kernels)
