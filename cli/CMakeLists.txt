find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(linnet_cli ${sources})
linnet_configure(linnet_cli)
linnet_optimise_lightly(linnet_cli)
set_target_properties(linnet_cli PROPERTIES OUTPUT_NAME linnet)
target_compile_definitions(linnet_cli PRIVATE LINNET_VERSION="${PROJECT_VERSION}")
target_link_libraries(linnet_cli PRIVATE linnet::linnet CLI11::CLI11 fmt::fmt
                      nlohmann_json::nlohmann_json)
