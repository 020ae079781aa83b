add_executable(train_mobilenet train_mobilenet.cpp)
linnet_configure(train_mobilenet)
target_link_libraries(train_mobilenet PRIVATE linnet::linnet)
