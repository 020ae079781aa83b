find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(linnet_cli ${sources})
# One translation unit, since most of the time goes to CLI11's and JSON's headers.
set_target_properties(linnet_cli PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
linnet_configure(linnet_cli)
set_target_properties(linnet_cli PROPERTIES OUTPUT_NAME linnet)
target_compile_definitions(linnet_cli PRIVATE LINNET_VERSION="${PROJECT_VERSION}")
target_link_libraries(linnet_cli PRIVATE linnet::linnet CLI11::CLI11 fmt::fmt
                      nlohmann_json::nlohmann_json)
