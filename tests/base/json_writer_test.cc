#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "base/json_writer.h"

namespace fuseline {
namespace {

template <typename Write>
std::string json_of(const Write& write, JsonWriter::Spacing spacing = {}) {
  std::string text;
  JsonWriter json(text, spacing);
  write(json);
  return text;
}

TEST(JsonWriter, SeparatesValuesAtEveryDepth) {
  const auto write = [](JsonWriter& json) {
    json.object([&] {
      json.key("none").array([] {});
      json.key(JsonWriter::Key("\"")).array(std::array{1, -2}, [&](int i) { json.integer(i); });
      json.key("mixed").array([&] {
        json.object([] {});
        json.null();
        JsonWriter inner = json.compact();
        inner.array(std::array{true, false}, [&](bool flag) { inner.boolean(flag); });
        json.raw("1e9");
      });
    });
  };
  EXPECT_EQ(json_of(write), R"({"none":[],"\"":[1,-2],"mixed":[{},null,[true,false],1e9]})");
  EXPECT_EQ(json_of(write, JsonWriter::Spacing::kSpaced),
            R"({"none": [], "\"": [1, -2], "mixed": [{}, null, [true,false], 1e9]})");
}

TEST(JsonWriter, EscapesText) {
  using namespace std::string_view_literals;
  EXPECT_EQ(json_of([](JsonWriter& json) { json.string("a\"\\\n\t\r\0\x7F é\xFF\xC3"sv); }),
            R"("a\"\\\n\t\u000d\u0000\u007f é\ufffd\ufffd")");
}

TEST(JsonWriter, WritesFloatsSoThatTheyReadBack) {
  const auto floats = [](JsonWriter::Digits digits) {
    return json_of([&](JsonWriter& json) {
      json.array(std::array{2.0F, 0.1F, 1.0F / 3, NAN, -std::numeric_limits<float>::infinity()},
                 [&](float value) { json.number(value, digits); });
    });
  };
  EXPECT_EQ(floats(JsonWriter::Digits::kFewest), "[2.0,0.1,0.33333334,NaN,-Infinity]");
  EXPECT_EQ(floats(JsonWriter::Digits::kSixOrAll), "[2.0,0.1,0.333333343,NaN,-Infinity]");
}

}  // namespace
}  // namespace fuseline
