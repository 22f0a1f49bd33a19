#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fuseline::serving {

// What a request says of its session, in HTTP headers or gRPC metadata of these names.
struct SessionFields {
  static constexpr std::string_view kId = "fuseline-session";
  static constexpr std::string_view kEnd = "fuseline-session-end";
  static constexpr std::string_view kNew = "new";

  // A field that is given twice is a list, as in HTTP, and so is no valid value.
  static void add(std::optional<std::string>& field, std::string_view value) {
    (field ? field->append(", ") : field.emplace()).append(value);
  }

  bool is_given() const { return id || end; }
  bool continues() const { return id && *id != kNew; }

  std::optional<std::string> id{};
  std::optional<std::string> end{};
};

}  // namespace fuseline::serving
