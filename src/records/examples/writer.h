#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace fuseline::records {

using FeatureValues = std::variant<std::span<const std::int64_t>, std::span<const float>,
                                   std::span<const std::string_view>>;

// Writes serialized tf.Example records. One that has feature lists is a tf.SequenceExample, whose
// context is its other features.
class ExampleWriter {
 public:
  void add_feature(std::string_view name, const FeatureValues& values);
  void add_feature_without_kind(std::string_view name);
  void add_feature_list(std::string_view name, std::span<const FeatureValues> steps);

  // Appends the record to `out`, and starts the next.
  void finish(std::string& out);

 private:
  std::string features_;
  std::string feature_lists_;
};

}  // namespace fuseline::records
