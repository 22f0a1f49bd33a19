#include "keras/files/hdf5_walk.h"

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <protozero/pbf_builder.hpp>
#include <vector>

#include "core/check.h"
#include "core/memory_budget.h"

// What the static library has in place of the C library's streams: see cmake/Hdf5.cmake.
extern "C" {
std::FILE* fuseline_hdf5_stdout = stdout;
std::FILE* fuseline_hdf5_stderr = stderr;
}

namespace fuseline::keras {
namespace {

constexpr int kDeepestGroup = 256;
constexpr std::array<std::string_view, 5> kTrainingGroups{
    "optimizer_weights", "optimizer", "metrics", "_metrics", "compiled_metrics"};

[[noreturn]] void refuse_as_damaged() {
  std::string cause = "no cause is given";
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  fail(ErrorCode::kDataLoss, "expected an HDF5 file, but found a damaged one: {}", cause);
}

template <typename Result>
Result checked(Result result) {
  if (result < 0) refuse_as_damaged();
  return result;
}

class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }

  // NOLINTNEXTLINE(google-explicit-constructor): it stands for the id in every call.
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// Has the library read the bytes where they are, which it would otherwise copy twice.
hid_t open_image(std::string_view file) {
  void* bytes = const_cast<char*>(file.data());
  using Step = H5FD_file_image_op_t;
  H5FD_file_image_callbacks_t in_place{
      .image_malloc = [](std::size_t, Step, void* image) { return image; },
      .image_memcpy = [](void* to, const void*, std::size_t, Step, void*) { return to; },
      .image_realloc = [](void*, std::size_t, Step, void*) -> void* { return nullptr; },
      .image_free = [](void*, Step, void*) -> herr_t { return 0; },
      .udata_copy = [](void* image) { return image; },
      .udata_free = [](void*) -> herr_t { return 0; },
      .udata = bytes};
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(access, 1, false));
  checked(H5Pset_file_image_callbacks(access, &in_place));
  checked(H5Pset_file_image(access, bytes, file.size()));
  return checked(H5Fopen("image", H5F_ACC_RDONLY, access));
}

Shape shape_of_space(hid_t space) {
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  if (checked(H5Sget_simple_extent_type(space)) == H5S_NULL) return {0};
  if (checked(H5Sget_simple_extent_ndims(space)) > H5S_MAX_RANK) refuse_as_damaged();
  const int rank = checked(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.push_back(static_cast<std::int64_t>(sizes[axis]));
  return shape;
}

std::size_t room_for(std::int64_t count, std::size_t width) {
  const std::size_t bytes = Shape{count, static_cast<std::int64_t>(width)}.element_count();
  MemoryBudget::expect_room(bytes);
  return bytes;
}

struct Number {
  DType dtype = DType::kInvalid;
  hid_t in_memory = -1;
};

// h5py writes a bool as an enumeration, and Keras a bfloat16 as opaque bytes.
Number number_in(hid_t type) {
  const std::size_t width = H5Tget_size(type);
  switch (checked(H5Tget_class(type))) {
    case H5T_FLOAT:
      if (width == 2 && H5Tget_order(type) == H5T_ORDER_LE) return {DType::kFloat16, type};
      if (width <= 4) return {DType::kFloat32, H5T_NATIVE_FLOAT};
      return {DType::kFloat64, H5T_NATIVE_DOUBLE};
    case H5T_INTEGER:
      if (width == 1 && H5Tget_sign(type) == H5T_SGN_2) return {DType::kInt8, H5T_NATIVE_INT8};
      if (width == 4 && H5Tget_sign(type) == H5T_SGN_2) return {DType::kInt32, H5T_NATIVE_INT32};
      return {DType::kInt64, H5T_NATIVE_INT64};
    case H5T_ENUM: return width == 1 ? Number{DType::kBool, type} : Number();
    case H5T_OPAQUE: return width == 2 ? Number{DType::kBFloat16, type} : Number();
    default: return {};
  }
}

void expect_own_data(hid_t creation) {
  if (checked(H5Pget_layout(creation)) == H5D_VIRTUAL ||
      checked(H5Pget_external_count(creation)) > 0) {
    fail(ErrorCode::kFailedPrecondition,
         "it is an external or virtual dataset, and a model may not name other files");
  }
  for (int i = 0; i < checked(H5Pget_nfilters(creation)); ++i) {
    const H5Z_filter_t filter =
        checked(H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr));
    if (filter != H5Z_FILTER_DEFLATE && filter != H5Z_FILTER_SHUFFLE &&
        filter != H5Z_FILTER_FLETCHER32) {
      fail(ErrorCode::kUnimplemented,
           "it needs the HDF5 filter {}, and no plug-in is loaded; repack the file with gzip",
           filter);
    }
  }
}

class Walker {
 public:
  // An object takes more bytes than this, so only links that lead in a circle can reach the count.
  explicit Walker(std::size_t file_size)
      : objects_left_(static_cast<std::int64_t>(file_size / 16)) {}

  void add_group(hid_t group, const std::string& path, int depth) {
    for (const auto& [name, is_hard] : links_in(group)) {
      if (depth == 0 && std::ranges::count(kTrainingGroups, name) > 0) continue;
      place_ = path + name;
      if (!is_hard) {
        fail(ErrorCode::kFailedPrecondition,
             "it is a soft or external link, and a model may not name other files");
      }
      if (--objects_left_ < 0 || depth > kDeepestGroup) {
        fail(ErrorCode::kDataLoss, "the file's groups hold each other");
      }
      const Handle object(H5Oopen(group, name.c_str(), H5P_DEFAULT));
      add_object(object, place_);
      if (H5Iget_type(object) == H5I_DATASET) add_dataset(object);
      if (H5Iget_type(object) == H5I_GROUP) add_group(object, place_ + "/", depth + 1);
    }
  }

  // With those of its attributes that hold text.
  void add_object(hid_t object, const std::string& path) {
    fields_.add_bytes(WalkField::kPath, path);
    std::vector<std::string> names;
    const auto note = [](hid_t, const char* name, const H5A_info_t*, void* list) -> herr_t {
      static_cast<decltype(names)*>(list)->emplace_back(name);
      return 0;
    };
    checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names));
    for (const std::string& name : names) {
      const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
      const Handle type(H5Aget_type(attribute));
      fields_.add_bytes(WalkField::kAttribute, name);
      if (H5Tget_class(type) != H5T_STRING) continue;
      const Shape shape = shape_of_space(Handle(H5Aget_space(attribute)));
      add_texts(WalkField::kAttributeText, type, shape.element_count(),
                [&](void* room) { return H5Aread(attribute, type, room); });
    }
  }

  std::string finish() && { return std::move(message_); }

  std::string refuse(const Error& error) && {
    message_.clear();
    fields_.add_uint64(WalkField::kErrorCode, static_cast<std::uint64_t>(error.code()));
    fields_.add_bytes(WalkField::kError, (place_.empty() ? "" : place_ + ": ") + error.what());
    return std::move(message_);
  }

 private:
  // Each name, and whether its link is a hard one.
  using Links = std::vector<std::pair<std::string, bool>>;

  static Links links_in(hid_t group) {
    Links links;
    const auto note = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
      static_cast<Links*>(list)->emplace_back(name, link->type == H5L_TYPE_HARD);
      return 0;
    };
    checked(H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &links));
    return links;
  }

  void add_bytes(WalkField field, std::string_view bytes) {
    MemoryBudget::expect_room(message_.size() + bytes.size());
    fields_.add_bytes(field, bytes.data(), bytes.size());
  }

  // The library's copies of variable texts are not freed, as the process is about to end.
  void add_texts(WalkField field, hid_t type, std::int64_t count, const auto& read) {
    if (count == 0) return;
    if (checked(H5Tis_variable_str(type)) > 0) {
      std::vector<const char*> texts(room_for(count, sizeof(char*)) / sizeof(char*));
      checked(read(static_cast<void*>(texts.data())));
      for (const char* text : texts) add_bytes(field, text != nullptr ? text : "");
      return;
    }
    const std::size_t width = std::max<std::size_t>(H5Tget_size(type), 1);
    std::string padded(room_for(count, width), '\0');
    checked(read(padded.data()));
    for (const char* text = padded.data(); text != padded.data() + padded.size(); text += width) {
      add_bytes(field, {text, strnlen(text, width)});
    }
  }

  void add_dataset(hid_t dataset) {
    const Handle creation(H5Dget_create_plist(dataset));
    expect_own_data(creation);
    const Handle type(H5Dget_type(dataset));
    const bool is_text = H5Tget_class(type) == H5T_STRING;
    const Number number = is_text ? Number{DType::kString, type} : number_in(type);
    if (number.dtype == DType::kInvalid) return;
    const Shape shape = shape_of_space(Handle(H5Dget_space(dataset)));
    const std::size_t bytes = room_for(shape.element_count(), size_of(number.dtype));
    if (bytes > 0 && H5Dget_storage_size(dataset) == 0) {
      fail(ErrorCode::kDataLoss, "expected a {}{}, but it was never written", number.dtype, shape);
    }
    fields_.add_uint64(WalkField::kDType, static_cast<std::uint64_t>(number.dtype));
    for (const std::int64_t size : shape) fields_.add_int64(WalkField::kSize, size);

    const auto read = [&](void* room) {
      return H5Dread(dataset, number.in_memory, H5S_ALL, H5S_ALL, H5P_DEFAULT, room);
    };
    if (is_text) {
      add_texts(WalkField::kText, type, shape.element_count(), read);
      fields_.add_bool(WalkField::kEndOfTexts, true);
    } else if (H5Pget_layout(creation) == H5D_CONTIGUOUS && H5Tequal(type, number.in_memory) > 0 &&
               bytes > 0 && H5Dget_storage_size(dataset) == bytes) {
      fields_.add_uint64(WalkField::kOffset, H5Dget_offset(dataset));
    } else {
      if (bytes >= kMostUnpackedBytes) {
        fail(ErrorCode::kUnimplemented,
             "a compressed dataset may hold up to 2 GB; unpack the file");
      }
      std::string elements(bytes, '\0');
      if (bytes > 0) checked(read(elements.data()));
      add_bytes(WalkField::kElements, elements);
    }
  }

  static constexpr std::size_t kMostUnpackedBytes = std::size_t{1} << 31U;  // Of a field.

  std::string message_;
  protozero::pbf_builder<WalkField> fields_{message_};
  std::string place_;
  std::int64_t objects_left_;
};

}  // namespace

std::string walk_hdf5(std::string_view file) {
  Walker walker(file.size());
  try {
    checked(H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr));
    checked(H5PLset_loading_state(0));
    const hid_t root = checked(H5Gopen2(open_image(file), "/", H5P_DEFAULT));
    walker.add_object(root, "");
    walker.add_group(root, "", 0);
  } catch (const Error& error) {
    return std::move(walker).refuse(error);
  }
  return std::move(walker).finish();
}

}  // namespace fuseline::keras
