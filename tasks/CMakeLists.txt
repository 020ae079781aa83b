linnet_add_library(tasks)
target_link_libraries(linnet_tasks PUBLIC linnet::loop linnet::inference_model linnet::onnx)
