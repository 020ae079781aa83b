linnet_add_library(inference_model)
target_link_libraries(linnet_inference_model PUBLIC linnet::inference linnet::graph
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

linnet_add_bundle(runtime linnet::inference_model)
target_link_options(linnet_runtime INTERFACE
                    $<IF:$<PLATFORM_ID:Darwin>,LINKER:-dead_strip,LINKER:--gc-sections>)
