#include "keras/files/container.h"

#include <algorithm>
#include <array>

#include "base/file_listener.h"
#include "core/check.h"
#include "core/messages.h"
#include "keras/datum.h"
#include "keras/files/members.h"
#include "keras/program.h"

namespace fuseline::keras {
namespace {

constexpr std::string_view kZipMagic = "PK\3\4";

std::string first_bytes_of(const std::string& path) {
  const File file(path);
  std::string bytes(std::min<std::uint64_t>(file.size(), kHdf5Magic.size()), '\0');
  file.read(0, bytes.size(), bytes.data());
  return bytes;
}

bool has_keras_ending(std::string_view name) {
  return name.ends_with(".keras") || name.ends_with(".h5") || name.ends_with(".hdf5");
}

bool is_unzipped_model(const std::string& folder) {
  return is_file(join_path(folder, kConfigMember)) && is_file(join_path(folder, kWeightsMember));
}

const std::string* text_attribute(const Hdf5Objects& objects, std::string_view path,
                                  std::string_view name) {
  const auto object = objects.find(path);
  const auto* texts = object != objects.end() ? object->second.attribute(name) : nullptr;
  return texts != nullptr && texts->size() == 1 ? texts->data() : nullptr;
}

// Keras 1 does not name its backend, but TensorFlow's variables have names like tensors.
bool is_from_theano(const Container& container) {
  if (container.release.major > 1) {
    const std::string* backend = text_attribute(container.weights, "", "backend");
    return backend != nullptr && *backend == "theano";
  }
  return std::ranges::any_of(container.weights, [](const auto& entry) {
    const auto& [path, object] = entry;
    return object.elements.defined() && path.starts_with("model_weights/") && !path.ends_with(":0");
  });
}

Container from_h5(std::string bytes) {
  Container container{.layout = Container::Layout::kH5, .weights = read_hdf5(std::move(bytes))};
  const std::string* config = text_attribute(container.weights, "", "model_config");
  if (config == nullptr) {
    fail(ErrorCode::kFailedPrecondition,
         "expected a Keras model, but this HDF5 file has no model_config, so it holds weights "
         "alone; build the model in Keras, call load_weights, and then model.save");
  }
  container.config = *config;
  const std::string* version = text_attribute(container.weights, "", "keras_version");
  if (version == nullptr) {
    version = text_attribute(container.weights, "model_weights", "keras_version");
  }
  if (version == nullptr) fail(ErrorCode::kDataLoss, "expected a keras_version, but found none");
  container.release = Release::parse(*version);
  container.release.is_theano = is_from_theano(container);
  return container;
}

Container from_members(Members members) {
  const auto read = [&](std::string_view name, const auto& parse) {
    const auto found = members.find(name);
    if (found == members.end()) fail(ErrorCode::kDataLoss, "expected {}, but found none", name);
    try {
      return parse(std::move(found->second));
    } catch (const Error& error) {
      rethrow_at(error, name);
    }
  };
  const auto release_in = [](const std::string& json) {
    return Release::parse(Datum::parse(json)["keras_version"].text());
  };
  Container container{.layout = Container::Layout::kKeras,
                      .release = read(kMetadataMember, release_in),
                      .config = read(kConfigMember, [](std::string json) { return json; }),
                      .weights = read(kWeightsMember, read_hdf5)};
  for (auto& [name, contents] : members) {
    if (!name.starts_with(kAssetsFolder)) continue;
    container.assets.emplace(name.substr(kAssetsFolder.size()), std::move(contents));
  }
  return container;
}

}  // namespace

std::optional<std::string> model_file_in(const std::string& folder) {
  if (is_unzipped_model(folder)) return join_path(folder, kConfigMember);
  std::vector<std::string> models;
  std::vector<std::string> weights;
  for (const std::string& name : names_in(folder)) {
    const std::string path = join_path(folder, name);
    if (name.starts_with('.') || !has_keras_ending(name)) continue;
    if (is_file(path) || is_unzipped_model(path)) {
      (name.ends_with(".weights.h5") ? weights : models).push_back(name);
    }
  }
  if (models.empty()) models = weights;
  if (models.empty()) return std::nullopt;
  FL_CHECK(models.size() == 1, "{}: expected one Keras file in this folder, but found {}", folder,
           listing(models));
  const std::string path = join_path(folder, models[0]);
  return is_folder(path) ? join_path(path, kConfigMember) : path;
}

// The ending does not tell the container: up to 2.12, Keras wrote HDF5 under any name.
bool is_model_file(const std::string& file) {
  if (has_keras_ending(file)) return true;
  if (!is_file(file)) return false;
  if (base_name(file) == kConfigMember) return is_unzipped_model(std::string(folder_of(file)));
  try {
    const std::string start = first_bytes_of(file);
    return start == kHdf5Magic || start.starts_with(kZipMagic);
  } catch (const Error& error) {
    rethrow_at(error, file);
  }
}

Container read_container(const std::string& file, const std::vector<std::string>& asset_dirs) {
  if (base_name(file) == kConfigMember) return from_members(read_members_beside(file, asset_dirs));
  const std::string start = first_bytes_of(file);
  if (start.starts_with(kZipMagic)) return from_members(read_zipped_members(file));
  if (start == kHdf5Magic) return from_h5(read_model_file(file));
  fail(ErrorCode::kDataLoss, "expected a Keras model in HDF5 or in a zip archive, but found {}",
       start.empty() ? "an empty file" : "neither");
}

}  // namespace fuseline::keras
