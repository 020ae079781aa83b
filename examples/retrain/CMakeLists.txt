add_library(inspector SHARED inspector.cpp)
linnet_configure(inspector)
set_target_properties(inspector PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(inspector PRIVATE linnet::linnet)

find_package(Threads REQUIRED)
add_executable(retrain_host host.cpp)
linnet_configure(retrain_host)
target_link_libraries(retrain_host PRIVATE inspector Threads::Threads)
