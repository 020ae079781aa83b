find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# The commands are a library, since the Python package runs them too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main[.]cpp$")
add_library(linnet_commands STATIC ${sources})
linnet_configure(linnet_commands)
linnet_optimise_lightly(linnet_commands)
set_target_properties(linnet_commands PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(linnet_commands PRIVATE LINNET_VERSION="${PROJECT_VERSION}")
target_link_libraries(linnet_commands PUBLIC linnet::linnet
                      PRIVATE CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)

add_executable(linnet_cli main.cpp)
linnet_configure(linnet_cli)
set_target_properties(linnet_cli PROPERTIES OUTPUT_NAME linnet)
target_link_libraries(linnet_cli PRIVATE linnet_commands)
