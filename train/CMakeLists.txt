find_package(nlohmann_json REQUIRED)

linnet_add_library(train)
target_link_libraries(linnet_train PUBLIC linnet::nn linnet::data
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
