linnet_add_library(models)
target_link_libraries(linnet_models PUBLIC linnet::layers)
linnet_optimise_lightly(linnet_models)
