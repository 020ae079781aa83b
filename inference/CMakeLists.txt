linnet_add_library(inference)
target_link_libraries(linnet_inference PUBLIC linnet::models linnet::pixels
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
