find_package(nlohmann_json REQUIRED)

linnet_add_library(nn)
target_link_libraries(linnet_nn PUBLIC linnet::ops
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
