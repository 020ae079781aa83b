file(GLOB shown CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md
     ${PROJECT_SOURCE_DIR}/examples/*.cpp)
add_custom_command(OUTPUT examples.cpp DEPENDS extract.cmake ${shown} COMMAND ${CMAKE_COMMAND}
                   -DOUTPUT=examples.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake)

add_executable(docs_tests ${CMAKE_CURRENT_BINARY_DIR}/examples.cpp)
linnet_configure_tests(docs_tests)
# An example often ends by naming its result.
target_compile_options(docs_tests PRIVATE -Wno-unused)
# Linters read the compile commands without a build, and would not find the generated file.
set_target_properties(docs_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(docs_tests PRIVATE linnet::linnet GTest::gtest_main)
add_test(NAME docs COMMAND docs_tests --gtest_brief=1)

add_test(NAME docs_links COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/links.cmake)
