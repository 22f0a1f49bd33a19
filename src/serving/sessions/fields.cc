#include "serving/sessions/fields.h"

#include <absl/strings/match.h>

#include <charconv>

#include "serving/status.h"

namespace fuseline::serving {

void SessionFields::take(std::string_view name, std::string_view value) {
  const auto take_as = [&](std::string_view own, std::optional<std::string>& field) {
    if (!absl::EqualsIgnoreCase({name.data(), name.size()}, {own.data(), own.size()})) return;
    // A field that is given twice is a list, as in HTTP, and so is no valid value.
    (field ? field->append(", ") : field.emplace()).append(value);
  };
  take_as(kId, id_);
  take_as(kCall, call_);
  take_as(kEnd, end_);
}

void SessionFields::check() const {
  if (!id_) {
    refuse(Code::kInvalidArgument, "{} needs the session's id in {}", end_ ? kEnd : kCall, kId);
  }
  if (call_ && !call_number()) {
    refuse(Code::kInvalidArgument, "{}: expected a whole number from 1", kCall);
  }
  if (end_ && !ends() && end_ != "false") {
    refuse(Code::kInvalidArgument, "{}: expected true or false", kEnd);
  }
}

std::optional<std::int64_t> SessionFields::call_number() const {
  if (!call_) return std::nullopt;
  std::int64_t number = 0;
  const char* end = call_->data() + call_->size();
  const bool is_whole = std::from_chars(call_->data(), end, number).ptr == end;
  return is_whole && number > 0 ? std::optional(number) : std::nullopt;
}

}  // namespace fuseline::serving
