#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "fuseline/c_api.h"

// Owners for the C API's handles, and its errors as text.
namespace fuseline::testing {

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

// "CODE: message", or nothing for success.
inline std::string outcome(fuseline_error* error) {
  const Owned<fuseline_error> owned(error, fuseline_error_free);
  if (!owned) return "";
  return std::to_string(fuseline_error_code(error)) + ": " + fuseline_error_message(error);
}

inline ::testing::AssertionResult refused(fuseline_error* error, std::int32_t code,
                                          const std::string& cause) {
  const std::string text = outcome(error);
  const bool is_expected =
      text.starts_with(std::to_string(code) + ": ") && text.find(cause) != std::string::npos;
  return ::testing::AssertionResult(is_expected) << "the outcome is '" << text << "'";
}

// The handle that `make` gives through its last argument.
template <typename Handle>
Owned<Handle> made(void (*free)(Handle*), auto make, auto... arguments) {
  Handle* handle = nullptr;
  EXPECT_EQ(outcome(make(arguments..., &handle)), "");
  return {handle, free};
}

inline Owned<fuseline_tensors> new_tensors() {
  return made(fuseline_tensors_free, fuseline_tensors_new);
}

inline Owned<fuseline_load_options> new_load_options() {
  return made(fuseline_load_options_free, fuseline_load_options_new);
}

inline Owned<fuseline_model> load(const std::string& path,
                                  const fuseline_load_options* options = nullptr) {
  return made(fuseline_model_free, fuseline_model_load, path.c_str(), options);
}

inline Owned<fuseline_tensors> run(const Owned<fuseline_model>& model,
                                   const Owned<fuseline_tensors>& inputs,
                                   const fuseline_run_options* options = nullptr) {
  return made(fuseline_tensors_free, fuseline_model_run, model.get(), inputs.get(), options);
}

inline std::vector<std::int64_t> shape_of(const fuseline_tensor* tensor) {
  const std::int64_t* sizes = fuseline_tensor_shape(tensor);
  return {sizes, sizes + fuseline_tensor_rank(tensor)};
}

template <typename T>
std::vector<T> elements_of(const fuseline_tensor* tensor) {
  const auto* first = static_cast<const T*>(fuseline_tensor_data(tensor));
  return {first, first + fuseline_tensor_element_count(tensor)};
}

inline std::vector<std::string> strings_of(const fuseline_tensor* tensor) {
  std::vector<std::string> strings;
  for (std::int64_t i = 0; i < fuseline_tensor_element_count(tensor); ++i) {
    std::size_t length = 0;
    const char* text = fuseline_tensor_string(tensor, i, &length);
    strings.emplace_back(text, length);
  }
  return strings;
}

}  // namespace fuseline::testing
