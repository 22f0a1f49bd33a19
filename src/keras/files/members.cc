#include "keras/files/members.h"

#include <zip.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "base/file_listener.h"
#include "core/check.h"
#include "core/interruption.h"
#include "core/memory_budget.h"
#include "import/files/allowed_folders.h"

namespace fuseline::keras {
namespace {

bool is_member(std::string_view name) {
  return name == kConfigMember || name == kMetadataMember || name == kWeightsMember ||
         (name.starts_with(kAssetsFolder) && !name.ends_with('/'));
}

[[noreturn]] void refuse_zip(std::string_view cause) {
  fail(ErrorCode::kDataLoss, "expected a zip archive, but found a damaged one: {}", cause);
}

class Zip {
 public:
  explicit Zip(const std::string& path) : unread_(File(path).size()) {
    int code = 0;
    archive_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
    if (!archive_) {
      zip_error_t error;
      zip_error_init_with_code(&error, code);
      const std::string cause = zip_error_strerror(&error);
      zip_error_fini(&error);
      refuse_zip(cause);
    }
  }

  std::vector<std::string> names() const {
    std::vector<std::string> names;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
      const char* name = zip_get_name(archive_.get(), i, 0);
      if (name == nullptr) refuse_zip(zip_strerror(archive_.get()));
      std::ranges::replace(names.emplace_back(name), '\\', '/');
    }
    return names;
  }

  std::string read(std::size_t index) {
    constexpr std::uint64_t kMostThatDeflateSaves = 1032;
    constexpr std::size_t kBlockBytes = std::size_t{4} << 20U;
    zip_stat_t stat;
    if (zip_stat_index(archive_.get(), index, 0, &stat) != 0) {
      refuse_zip(zip_strerror(archive_.get()));
    }
    if (stat.comp_size > unread_ || stat.size / kMostThatDeflateSaves > stat.comp_size) {
      refuse_zip("it claims more bytes than it can hold");
    }
    unread_ -= stat.comp_size;
    MemoryBudget::expect_room(unpacked_ += stat.size);
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(
        zip_fopen_index(archive_.get(), index, 0), zip_fclose);
    if (!member) refuse_zip(zip_strerror(archive_.get()));
    std::string bytes(stat.size, '\0');
    for (std::size_t done = 0; done < bytes.size(); done += kBlockBytes) {
      Interruption::poll_current();
      const auto count = static_cast<zip_int64_t>(std::min(kBlockBytes, bytes.size() - done));
      if (zip_fread(member.get(), &bytes[done], count) != count) {
        refuse_zip(zip_file_strerror(member.get()));
      }
    }
    // The checksum is compared by the read that finds the end.
    char extra = 0;
    if (zip_fread(member.get(), &extra, 1) != 0) refuse_zip(zip_file_strerror(member.get()));
    return bytes;
  }

 private:
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
  std::uint64_t unread_;
  std::uint64_t unpacked_ = 0;
};

// Someone who zips the unzipped folder again puts that folder in front of every name.
std::optional<std::string> folder_of_config(const std::vector<std::string>& names) {
  std::optional<std::string> folder;
  if (std::ranges::count(names, kConfigMember) > 0) return "";
  for (const std::string& name : names) {
    if (base_name(name) != kConfigMember) continue;
    if (folder) return std::nullopt;
    folder = name.substr(0, name.size() - kConfigMember.size());
  }
  return folder;
}

class FolderReader {
 public:
  FolderReader(const std::string& config_file, const std::vector<std::string>& asset_dirs)
      : folder_(folder_of(config_file)), allowed_(absolute_path(config_file), asset_dirs) {}

  void add_file(std::string_view name) {
    const std::string path = join_path(folder_, name);
    if (!is_file(path)) return;
    try {
      std::string& contents = members_[std::string(name)];
      contents = read_model_file(name == kConfigMember ? path : allowed_.resolve(path));
      MemoryBudget::expect_room(held_ += contents.size());
    } catch (const Error& error) {
      rethrow_at(error, name);
    }
  }

  // No link to a folder is followed, as it might lead in a circle.
  void add_tree(const std::string& prefix) {
    const std::string folder = real_path(join_path(folder_, prefix));
    for (const std::string& name : names_in(folder)) {
      const std::string path = join_path(folder, name);
      if (is_folder(path) && has_real_path(path) && real_path(path) == path) {
        add_tree(prefix + name + "/");
      } else {
        add_file(prefix + name);
      }
    }
  }

  Members finish() && { return std::move(members_); }

 private:
  std::string folder_;
  importer::AllowedFolders allowed_;
  Members members_;
  std::uint64_t held_ = 0;
};

}  // namespace

Members read_zipped_members(const std::string& file) {
  Zip zip(file);
  const std::vector<std::string> names = zip.names();
  const std::optional<std::string> folder = folder_of_config(names);
  if (!folder) {
    fail(ErrorCode::kDataLoss,
         "expected a model, but found a zip archive without the {} of a .keras file; unpack it",
         kConfigMember);
  }
  Members members;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i].starts_with(*folder)) continue;
    const std::string name = names[i].substr(folder->size());
    if (is_member(name)) FileListener::has_read(file, members[name] = zip.read(i));
  }
  return members;
}

Members read_members_beside(const std::string& config_file,
                            const std::vector<std::string>& asset_dirs) {
  FolderReader reader(config_file, asset_dirs);
  for (const auto name : {kConfigMember, kMetadataMember, kWeightsMember}) reader.add_file(name);
  reader.add_tree(std::string(kAssetsFolder));
  return std::move(reader).finish();
}

}  // namespace fuseline::keras
