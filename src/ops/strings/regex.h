#pragma once

#include <re2/re2.h>

#include <memory>
#include <string_view>

namespace fuseline::ops {

inline re2::StringPiece as_piece(std::string_view text) { return {text.data(), text.size()}; }

// Refuses an invalid pattern.
std::shared_ptr<const RE2> compile_regex(std::string_view pattern);

}  // namespace fuseline::ops
