linnet_add_library(ops)
target_link_libraries(linnet_ops PUBLIC linnet::core PRIVATE hwy::hwy)

# Highway includes each kernel file once per instruction set, so none can join a unity build.
file(GLOB kernels CONFIGURE_DEPENDS src/kernels/*.cpp)
set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
