find_package(nlohmann_json REQUIRED)

linnet_add_library(layers)
target_link_libraries(linnet_layers PUBLIC linnet::ops
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
