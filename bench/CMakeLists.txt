find_package(benchmark REQUIRED)

add_executable(linnet_benchmarks optimisations.cpp)
linnet_configure(linnet_benchmarks)
target_include_directories(linnet_benchmarks PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(linnet_benchmarks PRIVATE linnet::ops fmt::fmt benchmark::benchmark)

add_executable(linnet_elementwise elementwise.cpp)
linnet_configure(linnet_elementwise)
target_link_libraries(linnet_elementwise PRIVATE linnet::ops)

add_executable(linnet_backbones backbones.cpp)
linnet_configure(linnet_backbones)
target_link_libraries(linnet_backbones PRIVATE linnet::linnet fmt::fmt)

add_executable(linnet_critical_path critical_path.cpp)
linnet_configure(linnet_critical_path)
target_include_directories(linnet_critical_path PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(linnet_critical_path PRIVATE linnet::linnet fmt::fmt)
