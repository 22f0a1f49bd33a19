#include "stored/header.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "base/crc32c.h"
#include "core/check.h"
#include "core/memory_budget.h"
#include "core/messages.h"

namespace fuseline::stored {
namespace {

// A transfer as text would change the first byte or the line break.
constexpr std::array<char, 8> kMagic{'\x89', 'F', 'U', 'S', 'E', '\r', '\n', '\x1A'};
constexpr std::uint32_t kFormat = 1;

// The same in every format, so that any release can tell a later file from a damaged one.
struct Header {
  std::array<char, 8> magic{};
  std::uint32_t format = 0;
  std::uint32_t checksum = 0;  // Of all before the first blob, with zeros here.
  std::uint64_t directory_bytes = 0;
};
static_assert(sizeof(Header) == 24);

std::string_view bytes_of(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

std::uint32_t checksum_of(Header header, std::string_view padded_directory) {
  header.checksum = 0;
  return crc32c(padded_directory, crc32c(bytes_of(header)));
}

// Zeros where the file ends before it does.
Header header_of(const File& file) {
  Header header;
  file.read(0, std::min<std::uint64_t>(file.size(), sizeof header), &header);
  return header;
}

}  // namespace

bool is_model_file(const std::string& file) {
  if (file.ends_with(kFileEnding)) return true;
  if (!is_file(file)) return false;
  try {
    return header_of(File(file)).magic == kMagic;
  } catch (const Error& error) {
    rethrow_at(error, file);
  }
}

std::optional<std::string> model_file_in(const std::string& folder) {
  std::vector<std::string> names = names_in(folder);
  std::erase_if(names, [&](const std::string& name) {
    return name.starts_with('.') || !name.ends_with(kFileEnding) ||
           !is_file(join_path(folder, name));
  });
  if (names.empty()) return std::nullopt;
  FL_CHECK(names.size() == 1, "{}: expected one compiled file in this folder, but found {}", folder,
           listing(names));
  return join_path(folder, names[0]);
}

std::string with_header(std::string_view directory) {
  Header header{.magic = kMagic, .format = kFormat, .directory_bytes = directory.size()};
  std::string padded(directory);
  padded.append(padding_after(sizeof header + directory.size()), '\0');
  header.checksum = checksum_of(header, padded);
  return std::string(bytes_of(header)) + padded;
}

Directory read_directory(const File& file) {
  const Header header = header_of(file);
  if (file.size() >= kMagic.size() && header.magic != kMagic) {
    fail(ErrorCode::kDataLoss, "damaged, or not a compiled model: it does not start like one");
  }
  file.expect_range(0, sizeof header);
  const std::uint64_t size = header.directory_bytes;
  file.expect_range(sizeof header, size);
  const std::uint64_t padded_size = size + padding_after(sizeof header + size);
  file.expect_range(sizeof header, padded_size);
  MemoryBudget::expect_room(padded_size);
  std::string padded(padded_size, '\0');
  file.read(sizeof header, padded.size(), padded.data());
  if (checksum_of(header, padded) != header.checksum) {
    fail(ErrorCode::kDataLoss, "damaged: its header and directory do not match their checksum");
  }
  if (header.format == 0) fail(ErrorCode::kDataLoss, "damaged: there is no format 0");
  if (header.format > kFormat) {
    fail(ErrorCode::kUnimplemented,
         "it is in format {}, and this release of Fuseline reads up to format {}; upgrade "
         "Fuseline, or compile the model with this release",
         header.format, kFormat);
  }
  padded.resize(size);
  return {std::move(padded), sizeof header + padded_size};
}

}  // namespace fuseline::stored
