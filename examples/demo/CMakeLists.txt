add_executable(tag tag.cc)
target_link_libraries(tag PRIVATE fuseline::fuseline)

add_test(NAME tag_example COMMAND tag WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(tag_example PROPERTIES PASS_REGULAR_EXPRESSION "\"FROM\", \"-\", \"TO\"")

add_executable(demo demo.cc)
target_link_libraries(demo PRIVATE fuseline::fuseline)

add_test(NAME demo_example COMMAND demo WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(
  demo_example PROPERTIES PASS_REGULAR_EXPRESSION
                          "EmbeddingBag.*DynamicLSTM.*FROM: Lisbon, TO: New York, WHEN: on Friday")
