#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

// A compiled file is a header, a directory, and then the blobs that the directory lists.
namespace fuseline::stored {

inline constexpr std::string_view kFileEnding = ".fuseline";

// The directory and each blob are followed by zeros, up to a multiple of this.
inline constexpr std::uint64_t kAlignment = 64;
constexpr std::uint64_t padding_after(std::uint64_t bytes) { return -bytes % kAlignment; }

// By its ending or its first bytes.
bool is_model_file(const std::string& file);
// The one that lies directly in a folder.
std::optional<std::string> model_file_in(const std::string& folder);

// All that comes before the first blob.
std::string with_header(std::string_view directory);

struct Directory {
  std::string message;
  std::uint64_t first_blob_offset;
};
// Throws kDataLoss for a file that is damaged or of another kind, and kUnimplemented for one of a
// later format.
Directory read_directory(const File& file);

}  // namespace fuseline::stored
