#include "c_api/handles.h"

namespace fuseline::testing {
namespace {

constexpr std::int64_t kTwo[] = {2};

TEST(CTensors, KeepCopiesUnderSortedNames) {
  const auto tensors = new_tensors();
  float numbers[] = {1, 2};
  for (const char* name : {"b", "a", "b"}) {
    numbers[0] += 1;
    EXPECT_EQ(outcome(fuseline_tensors_set(tensors.get(), name, FUSELINE_FLOAT32, kTwo, 1, numbers,
                                           sizeof numbers)),
              "");
  }
  ASSERT_EQ(fuseline_tensors_count(tensors.get()), 2);
  EXPECT_STREQ(fuseline_tensors_name(tensors.get(), 0), "a");
  EXPECT_EQ(fuseline_tensors_name(tensors.get(), 2), nullptr);
  EXPECT_EQ(elements_of<float>(fuseline_tensors_find(tensors.get(), "a")), std::vector({3.F, 2.F}));
  EXPECT_EQ(elements_of<float>(fuseline_tensors_find(tensors.get(), "b")), std::vector({4.F, 2.F}));
  EXPECT_EQ(fuseline_tensors_find(tensors.get(), "ab"), nullptr);
}

TEST(CTensors, HoldStringsOfAnyBytes) {
  const auto tensors = new_tensors();
  const char* const strings[] = {"a\0b", nullptr};
  const std::size_t lengths[] = {3, 0};
  ASSERT_EQ(outcome(fuseline_tensors_set_strings(tensors.get(), "s", kTwo, 1, strings, lengths, 2)),
            "");
  const fuseline_tensor* tensor = fuseline_tensors_find(tensors.get(), "s");
  EXPECT_EQ(fuseline_tensor_dtype(tensor), FUSELINE_STRING);
  EXPECT_EQ(strings_of(tensor), std::vector<std::string>({std::string("a\0b", 3), ""}));
  EXPECT_EQ(fuseline_tensor_data(tensor), nullptr);
  std::size_t length = 1;
  EXPECT_EQ(fuseline_tensor_string(tensor, 2, &length), nullptr);
  EXPECT_TRUE(
      refused(fuseline_tensors_set_strings(tensors.get(), "s", kTwo, 1, strings, nullptr, 2),
              FUSELINE_INVALID_ARGUMENT, "tensor 's': string 1 is NULL"));
}

TEST(CTensors, TakeStringsThatLieEndToEnd) {
  const auto tensors = new_tensors();
  const auto set = [&](const std::string& bytes, const std::vector<std::size_t>& lengths) {
    return fuseline_tensors_set_joined_strings(tensors.get(), "s", kTwo, 1, bytes.data(),
                                               bytes.size(), lengths.data(), lengths.size());
  };
  ASSERT_EQ(outcome(set("toRome", {2, 4})), "");
  EXPECT_TRUE(refused(set("toRome", {2, SIZE_MAX}), FUSELINE_INVALID_ARGUMENT, "string 1 ends"));
  EXPECT_TRUE(refused(set("toRome", {2, 3}), FUSELINE_INVALID_ARGUMENT, "take 5 bytes, but 6"));
  EXPECT_TRUE(refused(set("toRome", {6}), FUSELINE_INVALID_ARGUMENT, "takes 2 strings"));
  EXPECT_EQ(strings_of(fuseline_tensors_find(tensors.get(), "s")),
            std::vector<std::string>({"to", "Rome"}));
}

TEST(CTensors, GiveNoNullPointerForAnEmptyArray) {
  const auto tensors = new_tensors();
  const std::int64_t none = 0;
  ASSERT_EQ(outcome(fuseline_tensors_set(tensors.get(), "x", FUSELINE_INT64, &none, 1, nullptr, 0)),
            "");
  EXPECT_NE(fuseline_tensor_data(fuseline_tensors_find(tensors.get(), "x")), nullptr);
  const auto model = load("examples/streaming/model");
  const fuseline_tensor* text = fuseline_tensors_find(fuseline_model_inputs(model.get()), "text");
  ASSERT_EQ(fuseline_tensor_dtype(text), FUSELINE_STRING);
  EXPECT_EQ(fuseline_tensor_rank(text), 0);
  EXPECT_NE(fuseline_tensor_shape(text), nullptr);
}

TEST(CTensors, RefuseWhatDoesNotFit) {
  const auto tensors = new_tensors();
  const std::uint8_t bytes[8] = {1, 2};
  const auto refuses = [&](std::int32_t dtype, const std::vector<std::int64_t>& shape,
                           const void* data, std::size_t count, const std::string& cause) {
    return refused(fuseline_tensors_set(tensors.get(), "x", dtype, shape.data(),
                                        static_cast<std::int32_t>(shape.size()), data, count),
                   FUSELINE_INVALID_ARGUMENT, cause);
  };
  EXPECT_TRUE(refuses(FUSELINE_FLOAT32, {3}, bytes, 8, "but 8 bytes were given"));
  EXPECT_TRUE(refuses(FUSELINE_FLOAT32, {1}, bytes, 7, "but 7 bytes were given"));
  EXPECT_TRUE(refuses(FUSELINE_FLOAT32, {-2}, bytes, 8, "tensor 'x'"));
  EXPECT_TRUE(refuses(FUSELINE_FLOAT32, {2}, nullptr, 8, "`data` is NULL"));
  EXPECT_TRUE(refuses(FUSELINE_BOOL, {2}, bytes, 2, "0 or 1"));
  EXPECT_TRUE(refuses(FUSELINE_STRING, {2}, bytes, 8, "set_strings"));
  EXPECT_TRUE(refuses(20, {2}, bytes, 8, "found 20"));
  EXPECT_EQ(fuseline_tensors_count(tensors.get()), 0);
}

}  // namespace
}  // namespace fuseline::testing
