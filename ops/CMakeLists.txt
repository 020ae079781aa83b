add_subdirectory(kernels)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
linnet_add_library(ops ${sources})
target_link_libraries(linnet_ops PUBLIC linnet::core PRIVATE linnet::kernels)

# These only check arguments, launch kernels and write ONNX, and a step calls them a few times at most.
file(GLOB cold conv/conv_definitions.cpp conv/im2col.cpp elementwise/composed_activations.cpp
     elementwise/pow.cpp elementwise/unary.cpp matmul/einsum.cpp spatial/unfold.cpp
     indexing/cat.cpp indexing/pad.cpp indexing/rearrange.cpp loss/loss.cpp matmul/attention.cpp
     reduction/distance.cpp reduction/softmax.cpp spatial/pooling.cpp spatial/upsample.cpp src/definitions.cpp)
list(REMOVE_ITEM sources ${cold})
linnet_optimise_lightly(linnet_ops EXCEPT ${sources})
