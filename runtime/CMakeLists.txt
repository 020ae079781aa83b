linnet_add_library(inference_model)
target_link_libraries(linnet_inference_model PUBLIC linnet::inference linnet::graph)
linnet_optimise_lightly(linnet_inference_model)

linnet_add_bundle(runtime linnet::inference_model)
target_link_options(linnet_runtime INTERFACE
                    $<IF:$<PLATFORM_ID:Darwin>,LINKER:-dead_strip,LINKER:--gc-sections>)
