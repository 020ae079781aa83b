find_package(benchmark REQUIRED)

add_executable(linnet_benchmarks optimisations.cpp)
linnet_configure(linnet_benchmarks)
target_include_directories(linnet_benchmarks PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(linnet_benchmarks PRIVATE linnet::ops fmt::fmt benchmark::benchmark)

add_executable(linnet_elementwise elementwise.cpp)
linnet_configure(linnet_elementwise)
target_link_libraries(linnet_elementwise PRIVATE linnet::ops)
