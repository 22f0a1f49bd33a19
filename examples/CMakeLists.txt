# Each example is also a test, which passes when it prints its last line as written here.
function(fuseline_example name last_line)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE fuseline::fuseline)
  add_test(NAME example_${name} COMMAND ${name})
  set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${last_line}")
endfunction()

fuseline_example(masked_tensor "mean warmth: float32.2.{2, 2}")
fuseline_example(quantized_table "within 1% of the float table: yes")
fuseline_example(custom_op "Mish gives float32.1,3.{0, 20, 40}")
set_tests_properties(example_custom_op PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
