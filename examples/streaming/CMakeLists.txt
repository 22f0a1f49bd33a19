add_executable(listen listen.cc)
target_link_libraries(listen PRIVATE fuseline::fuseline)

add_test(NAME listen_example COMMAND listen WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(listen_example PROPERTIES PASS_REGULAR_EXPRESSION "int64.1.{11}")
