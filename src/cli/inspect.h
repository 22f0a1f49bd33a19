#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/model.h"

// `fuseline inspect`, for people and for programs.
namespace fuseline::cli {

std::string inspect_as_text(const Model& model);
std::string inspect_as_json(const Model& model);
// For a file of which no signature is the default.
std::string inspect_as_text(const std::vector<Signature>& signatures);
std::string inspect_as_json(const std::vector<Signature>& signatures);
// One page that needs no other file. It loads the model itself, as a Model keeps no graph.
std::string inspect_as_html(const std::string& path, const LoadOptions& options);

inline std::int64_t op_count(const Model& model) {
  std::int64_t total = 0;
  for (const auto& [op, count] : model.op_counts()) total += count;
  return total;
}

inline std::int64_t fusion_count(const Model& model) {
  std::int64_t total = 0;
  for (const auto& [op, count] : model.fusion_counts()) total += count;
  return total;
}

inline std::string_view kind_name(FeatureSpec::Kind kind) {
  if (kind == FeatureSpec::Kind::kDense) return "dense";
  return kind == FeatureSpec::Kind::kSparse ? "sparse" : "ragged";
}

}  // namespace fuseline::cli
