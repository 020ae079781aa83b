find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(linnet_cli ${sources})
linnet_configure(linnet_cli)
# It only parses and prints, and optimising CLI11 is the longest job of a sanitized build.
target_compile_options(linnet_cli PRIVATE $<$<BOOL:${LINNET_SANITIZE}>:-O0>)
set_target_properties(linnet_cli PROPERTIES OUTPUT_NAME linnet)
target_compile_definitions(linnet_cli PRIVATE LINNET_VERSION="${PROJECT_VERSION}")
target_link_libraries(linnet_cli PRIVATE linnet::linnet CLI11::CLI11 fmt::fmt
                      nlohmann_json::nlohmann_json)

option(LINNET_WITH_CURL "Fetch weights by their hub name with libcurl, if it is installed" ON)
if(LINNET_WITH_CURL)
  find_package(CURL 7.61)
endif()
if(CURL_FOUND)
  target_link_libraries(linnet_cli PRIVATE CURL::libcurl)
  target_compile_definitions(linnet_cli PRIVATE LINNET_WITH_CURL)
endif()
set(LINNET_HAS_CURL ${CURL_FOUND} CACHE INTERNAL "Whether the command links libcurl")
