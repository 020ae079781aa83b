add_subdirectory(kernels)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
linnet_add_library(ops ${sources})
target_link_libraries(linnet_ops PUBLIC linnet::core PRIVATE linnet::kernels)
