#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

// The files that make up a .keras model, zipped or in a folder.
namespace fuseline::keras {

inline constexpr std::string_view kConfigMember = "config.json";
inline constexpr std::string_view kMetadataMember = "metadata.json";
inline constexpr std::string_view kWeightsMember = "model.weights.h5";
inline constexpr std::string_view kAssetsFolder = "assets/";

// Those above that there are, by their paths from the config's folder.
using Members = std::map<std::string, std::string, std::less<>>;

Members read_zipped_members(const std::string& file);
Members read_members_beside(const std::string& config_file,
                            const std::vector<std::string>& asset_dirs);

}  // namespace fuseline::keras
