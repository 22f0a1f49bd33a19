#include "keras/release.h"

#include <charconv>

#include "core/check.h"

namespace fuseline::keras {

Release Release::parse(std::string_view version) {
  Release release;
  const char* next = version.data();
  const char* const end = next + version.size();
  for (int* number : {&release.major, &release.minor, &release.patch}) {
    next = std::from_chars(next, end, *number).ptr;
    if (next != end && *next == '.') ++next;
  }
  if (release.major < 1 || release.major > 3) {
    fail(ErrorCode::kUnimplemented,
         "expected a file of Keras 1, 2 or 3, but found the release '{}'", version.substr(0, 40));
  }
  release.is_tf_keras = release.major == 2 && (version.ends_with("-tf") || release.minor >= 4);
  return release;
}

}  // namespace fuseline::keras
