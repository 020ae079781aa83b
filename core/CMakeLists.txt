linnet_add_library(core)
target_link_libraries(linnet_core PRIVATE OpenMP::OpenMP_CXX)
target_compile_definitions(linnet_core PRIVATE ${isa_definitions})
