#include <filesystem>
#include <fstream>

#include "c_api/handles.h"

namespace fuseline::testing {
namespace {

constexpr const char* kGraphWithScale = R"(
  node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
  node { name: "y" op: "Scale" input: "x"
         attr { key: "factor" value { f: 2.5 } }
         attr { key: "offsets" value { list { i: 1 i: 2 } } }
         attr { key: "label" value { s: "mine" } } })";

fuseline_error* scale_shape(fuseline_call* call, void* /*user_data*/) {
  const fuseline_tensor* x = fuseline_call_input(call, 0);
  if (fuseline_tensor_rank(x) > 1) return fuseline_error_new(FUSELINE_UNIMPLEMENTED, "a matrix");
  EXPECT_EQ(fuseline_call_input(call, 1), nullptr);
  EXPECT_EQ(fuseline_call_output_data(call, 0), nullptr);
  EXPECT_EQ(fuseline_call_attribute(call, "absent"), nullptr);
  EXPECT_EQ(strings_of(fuseline_call_attribute(call, "label")), std::vector<std::string>{"mine"});
  return fuseline_call_add_output(call, FUSELINE_FLOAT32, fuseline_tensor_shape(x),
                                  fuseline_tensor_rank(x));
}

fuseline_error* scale(fuseline_call* call, void* /*user_data*/) {
  EXPECT_TRUE(refused(fuseline_call_add_output(call, FUSELINE_FLOAT32, nullptr, 0),
                      FUSELINE_INVALID_ARGUMENT, "only a shape function"));
  const float factor = elements_of<float>(fuseline_call_attribute(call, "factor"))[0];
  const auto offset = elements_of<std::int64_t>(fuseline_call_attribute(call, "offsets"))[1];
  auto* y = static_cast<float*>(fuseline_call_output_data(call, 0));
  for (const float x : elements_of<float>(fuseline_call_input(call, 0))) {
    *y++ = x * factor + static_cast<float>(offset);
  }
  return nullptr;
}

void count_release(void* count) { ++*static_cast<int*>(count); }

Owned<fuseline_tensors> floats_of_shape(const std::vector<std::int64_t>& shape) {
  const float numbers[] = {2, 4};
  auto inputs = new_tensors();
  EXPECT_EQ(outcome(fuseline_tensors_set(inputs.get(), "x:0", FUSELINE_FLOAT32, shape.data(),
                                         static_cast<std::int32_t>(shape.size()), numbers, 8)),
            "");
  return inputs;
}

TEST(CKernels, ServeAsOpsInOneLoad) {
  const std::string graph = ::testing::TempDir() + "c_api_scale.pbtxt";
  std::ofstream(graph) << kGraphWithScale;
  int releases = 0;
  auto extension = made(fuseline_extension_free, fuseline_extension_new, "scaling");
  ASSERT_EQ(outcome(fuseline_extension_add_kernel(extension.get(), "Scale", scale_shape, scale,
                                                  nullptr, 0, &releases, count_release)),
            "");
  auto options = new_load_options();
  ASSERT_EQ(outcome(fuseline_load_options_add_extension(options.get(), extension.get())), "");
  auto model = load(graph, options.get());
  extension.reset();
  options.reset();

  EXPECT_EQ(
      elements_of<float>(fuseline_tensors_find(run(model, floats_of_shape({2})).get(), "y:0")),
      std::vector({7.F, 12.F}));
  fuseline_tensors* outputs = nullptr;
  const std::string refusal =
      outcome(fuseline_model_run(model.get(), floats_of_shape({1, 2}).get(), nullptr, &outputs));
  for (const char* part : {"scaling", "Scale", "a matrix"}) {
    EXPECT_NE(refusal.find(part), std::string::npos) << refusal;
  }
  fuseline_model* plain = nullptr;
  EXPECT_TRUE(refused(fuseline_model_load(graph.c_str(), nullptr, &plain), FUSELINE_UNIMPLEMENTED,
                      "Scale"));

  EXPECT_EQ(releases, 0);
  model.reset();
  EXPECT_EQ(releases, 1);
  std::filesystem::remove(graph);
}

TEST(CKernels, ReleaseTheirDataIfTheyAreRefused) {
  int releases = 0;
  const auto extension = made(fuseline_extension_free, fuseline_extension_new, "scaling");
  EXPECT_TRUE(refused(fuseline_extension_add_kernel(extension.get(), "Scale", nullptr, scale,
                                                    nullptr, 0, &releases, count_release),
                      FUSELINE_INVALID_ARGUMENT, "`shape` is NULL"));
  EXPECT_EQ(releases, 1);
}

}  // namespace
}  // namespace fuseline::testing
