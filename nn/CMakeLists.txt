linnet_add_library(nn)
target_link_libraries(linnet_nn PUBLIC linnet::ops)
linnet_optimise_lightly(linnet_nn EXCEPT src/adam.cpp src/averaging.cpp src/clip.cpp src/muon.cpp
                        src/optimizer.cpp src/sgd.cpp src/update.cpp src/safetensors/checksum.cpp
                        src/safetensors/element_type.cpp)
