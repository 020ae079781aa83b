# ONNX's messages alone, which are all that Linnet uses of it, from the schema in libonnx-dev.
cmake_minimum_required(VERSION 3.22)
project(onnx_proto LANGUAGES CXX)
find_package(Protobuf REQUIRED)

add_custom_command(OUTPUT onnx/onnx.pb.cc onnx/onnx.pb.h
                   COMMAND protoc --proto_path=/usr/include --cpp_out=lite:. onnx/onnx.proto)
add_library(onnx_proto STATIC onnx/onnx.pb.cc)
target_include_directories(onnx_proto PRIVATE ${PROJECT_BINARY_DIR} INTERFACE $<INSTALL_INTERFACE:include>)
target_link_libraries(onnx_proto PUBLIC protobuf::libprotobuf-lite)

install(TARGETS onnx_proto EXPORT ONNXConfig)
install(EXPORT ONNXConfig DESTINATION lib/cmake/ONNX)
install(FILES /usr/include/onnx/onnx_pb.h ${PROJECT_BINARY_DIR}/onnx/onnx.pb.h DESTINATION include/onnx)
