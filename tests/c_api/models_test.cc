#include <filesystem>

#include "c_api/handles.h"

namespace fuseline::testing {
namespace {

using Strings = std::vector<std::string>;
using Ints = std::vector<std::int64_t>;

Owned<fuseline_tensors> text_input(const char* name, const std::vector<const char*>& strings,
                                   const Ints& shape) {
  auto inputs = new_tensors();
  EXPECT_EQ(outcome(fuseline_tensors_set_strings(inputs.get(), name, shape.data(),
                                                 static_cast<std::int32_t>(shape.size()),
                                                 strings.data(), nullptr, strings.size())),
            "");
  return inputs;
}

Owned<fuseline_tensors> travel_request() {
  return text_input("words", {"Oslo", "to", "Rome"}, {1, 3});
}

TEST(CModels, DescribeThemselves) {
  EXPECT_EQ(fuseline_api_version(), FUSELINE_API_VERSION);
  const auto model = load("examples/demo/model");
  EXPECT_STREQ(fuseline_model_signature(model.get()), "serving_default");
  EXPECT_EQ(fuseline_model_is_stateful(model.get()), 0);
  const fuseline_tensor* words = fuseline_tensors_find(fuseline_model_inputs(model.get()), "words");
  EXPECT_EQ(fuseline_tensor_dtype(words), FUSELINE_STRING);
  EXPECT_EQ(shape_of(words), Ints({-1, -1}));
  EXPECT_EQ(fuseline_tensor_element_count(words), -1);
  EXPECT_STREQ(fuseline_tensors_name(fuseline_model_outputs(model.get()), 1), "tags");
  EXPECT_EQ(fuseline_tensors_count(fuseline_model_defaults(model.get())), 0);
}

TEST(CModels, GiveOutputsThatOutliveThem) {
  const auto options = made(fuseline_run_options_free, fuseline_run_options_new);
  ASSERT_EQ(outcome(fuseline_run_options_add_output(options.get(), "tags")), "");
  const auto outputs = run(load("examples/demo/model"), travel_request(), options.get());
  EXPECT_EQ(fuseline_tensors_count(outputs.get()), 1);
  EXPECT_EQ(strings_of(fuseline_tensors_find(outputs.get(), "tags")), Strings({"FROM", "-", "TO"}));
}

TEST(CModels, AreSavedAndMapped) {
  const std::string file = ::testing::TempDir() + "c_api_demo.fuseline";
  ASSERT_EQ(outcome(fuseline_model_save(load("examples/demo/model").get(), file.c_str())), "");
  const auto options = new_load_options();
  ASSERT_EQ(outcome(fuseline_load_options_set(options.get(), "mmap", "true")), "");
  const auto outputs = run(load(file, options.get()), travel_request());
  EXPECT_EQ(strings_of(fuseline_tensors_find(outputs.get(), "tags")), Strings({"FROM", "-", "TO"}));
  std::filesystem::remove(file);
}

TEST(CModels, ReturnErrorsAndNoHandle) {
  const auto model = load("examples/demo/model");
  fuseline_model* other = model.get();
  EXPECT_TRUE(
      refused(fuseline_model_load("nowhere", nullptr, &other), FUSELINE_NOT_FOUND, "nowhere"));
  EXPECT_EQ(other, nullptr);
  EXPECT_TRUE(refused(fuseline_model_load(nullptr, nullptr, &other), FUSELINE_INVALID_ARGUMENT,
                      "`path` is NULL"));

  fuseline_tensors* outputs = nullptr;
  EXPECT_TRUE(refused(fuseline_model_run(model.get(), new_tensors().get(), nullptr, &outputs),
                      FUSELINE_INVALID_ARGUMENT, "'words' is missing"));
  EXPECT_TRUE(refused(fuseline_model_run(model.get(), travel_request().get(), nullptr, nullptr),
                      FUSELINE_INVALID_ARGUMENT, "the last argument"));
  const auto hurried = made(fuseline_run_options_free, fuseline_run_options_new);
  ASSERT_EQ(outcome(fuseline_run_options_set_timeout(hurried.get(), 0)), "");
  EXPECT_TRUE(
      refused(fuseline_model_run(model.get(), travel_request().get(), hurried.get(), &outputs),
              FUSELINE_DEADLINE_EXCEEDED, "timeout"));
}

TEST(CLoadOptions, NameWhatIsWrong) {
  const auto options = new_load_options();
  const auto set = [&](const char* name, const char* value) {
    return fuseline_load_options_set(options.get(), name, value);
  };
  EXPECT_TRUE(refused(set("thread", "1"), FUSELINE_INVALID_ARGUMENT, "'thread': there is no such"));
  EXPECT_TRUE(refused(set("threads", "1x"), FUSELINE_INVALID_ARGUMENT, "found '1x'"));
  EXPECT_TRUE(refused(set("fuse", "no"), FUSELINE_INVALID_ARGUMENT, "true or false"));
  EXPECT_TRUE(refused(set("precision", "int4"), FUSELINE_INVALID_ARGUMENT, "found 'int4'"));
  EXPECT_TRUE(refused(set("extensions", "libm.so.6"), FUSELINE_NOT_FOUND, "no such file"));
  EXPECT_TRUE(refused(set("extensions", "README.md"), FUSELINE_INVALID_ARGUMENT, "README.md"));

  ASSERT_EQ(outcome(set("limits", "nodes=10")), "");
  fuseline_model* model = nullptr;
  EXPECT_TRUE(refused(fuseline_model_load("examples/demo/model", options.get(), &model),
                      FUSELINE_RESOURCE_EXHAUSTED, "nodes"));
}

TEST(CSessions, KeepStateThatCanBeReadAndSet) {
  const auto model = load("examples/streaming/model");
  const auto progress =
      made(fuseline_model_free, fuseline_model_with_signature, model.get(), "progress");
  const auto session = made(fuseline_session_free, fuseline_session_new, model.get());
  const auto call = [&](const fuseline_model* signature, const Owned<fuseline_tensors>& inputs,
                        const char* output) {
    const auto outputs = made(fuseline_tensors_free, fuseline_session_run, session.get(), signature,
                              inputs.get(), nullptr);
    return elements_of<std::int64_t>(fuseline_tensors_find(outputs.get(), output));
  };
  const auto start = text_input("text", {"please st"}, {});
  const auto rest = text_input("text", {"op here"}, {});

  fuseline_tensors* outputs = nullptr;
  EXPECT_TRUE(refused(fuseline_model_run(model.get(), start.get(), nullptr, &outputs),
                      FUSELINE_FAILED_PRECONDITION, "session"));
  EXPECT_EQ(call(nullptr, start, "ends"), Ints());
  const auto halfway = made(fuseline_tensors_free, fuseline_session_state, session.get());
  EXPECT_EQ(call(nullptr, rest, "ends"), Ints({11}));

  ASSERT_EQ(outcome(fuseline_session_reset(session.get())), "");
  EXPECT_EQ(call(progress.get(), new_tensors(), "position"), Ints({0}));
  ASSERT_EQ(outcome(fuseline_session_set_state(session.get(), halfway.get())), "");
  EXPECT_EQ(call(nullptr, rest, "ends"), Ints({11}));
}

}  // namespace
}  // namespace fuseline::testing
