#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fuseline::serving {

// What a request says of its session, in HTTP headers or gRPC metadata of these names.
class SessionFields {
 public:
  static constexpr std::string_view kId = "fuseline-session";
  static constexpr std::string_view kCall = "fuseline-session-call";
  static constexpr std::string_view kEnd = "fuseline-session-end";
  static constexpr std::string_view kNew = "new";

  // For each of a request's fields. It passes over those of other names.
  void take(std::string_view name, std::string_view value);

  bool is_given() const { return id_ || call_ || end_; }
  bool continues() const { return id_ && *id_ != kNew; }
  // Of one that continues.
  const std::string& id() const { return *id_; }

  // Throws for a value that makes no sense. The two below need it to have passed.
  void check() const;
  std::optional<std::int64_t> call_number() const;
  bool ends() const { return end_ == "true"; }

 private:
  std::optional<std::string> id_;
  std::optional<std::string> call_;
  std::optional<std::string> end_;
};

}  // namespace fuseline::serving
