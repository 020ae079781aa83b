find_package(nlohmann_json REQUIRED)

linnet_add_library(deploy)
target_link_libraries(linnet_deploy PUBLIC linnet::nn linnet::data
                      PRIVATE hwy::hwy $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# As in ops/. A multiply and an add must stay two roundings, for equal bytes on every CPU.
file(GLOB kernels CONFIGURE_DEPENDS src/kernels/*.cpp)
set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS -ffp-contract=off)

option(LINNET_WITH_ONNX "Export to ONNX if it and protobuf are installed" ON)
if(LINNET_WITH_ONNX)
  # ONNX's package names protobuf's target without finding it.
  find_package(Protobuf QUIET)
  if(Protobuf_FOUND)
    find_package(ONNX QUIET)
  endif()
endif()

if(LINNET_WITH_ONNX AND ONNX_FOUND)
  set(LINNET_HAS_ONNX ON CACHE INTERNAL "Whether linnet::deploy links ONNX")
  set(unused src/no_onnx.cpp)
  target_compile_definitions(linnet_deploy PRIVATE LINNET_VERSION="${PROJECT_VERSION}")
  if(TARGET ONNX::onnx_proto)
    target_link_libraries(linnet_deploy PRIVATE ONNX::onnx_proto)
  else()
    target_link_libraries(linnet_deploy PRIVATE onnx_proto)
  endif()
else()
  set(LINNET_HAS_ONNX OFF CACHE INTERNAL "Whether linnet::deploy links ONNX")
  file(GLOB unused src/onnx/*.cpp)
endif()
set_source_files_properties(${unused} PROPERTIES HEADER_FILE_ONLY ON)
