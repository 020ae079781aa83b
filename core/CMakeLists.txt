linnet_add_library(core)
target_link_libraries(linnet_core PRIVATE OpenMP::OpenMP_CXX)
target_compile_definitions(linnet_core PRIVATE ${isa_definitions})

# These format messages, and read settings and files.
file(GLOB hot CONFIGURE_DEPENDS src/*.cpp)
list(FILTER hot EXCLUDE REGEX "/(atomic_file|check|machine|op_def|pass_counter|print|profiler)[.]cpp$")
linnet_optimise_lightly(linnet_core EXCEPT ${hot})
