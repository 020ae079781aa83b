linnet_add_library(tasks)
target_link_libraries(linnet_tasks PUBLIC linnet::loop linnet::inference_model linnet::onnx)
linnet_optimise_lightly(linnet_tasks EXCEPT detect/average_precision.cpp detect/loss.cpp
                        segment/*.cpp)
