linnet_add_library(core)
target_link_libraries(linnet_core PRIVATE OpenMP::OpenMP_CXX)
