# A project of its own, which builds two of the examples against an installed Fuseline.
cmake_minimum_required(VERSION 3.24)
project(fuseline_examples LANGUAGES CXX)

find_package(fuseline 0.2 REQUIRED)

add_executable(tag ../demo/tag.cc)
target_link_libraries(tag PRIVATE fuseline::fuseline)

add_executable(masked_tensor ../masked_tensor.cc)
target_link_libraries(masked_tensor PRIVATE fuseline::fuseline)
