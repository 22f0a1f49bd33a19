#include "keras/files/hdf5.h"

#include <algorithm>
#include <cstring>

#include "base/wire.h"
#include "core/blocks.h"
#include "core/check.h"
#include "core/interruption.h"
#include "core/memory_budget.h"
#include "core/tensor_values.h"
#include "core/weight_arena.h"
#include "keras/files/hdf5_walk.h"
#include "keras/files/isolated.h"

namespace fuseline::keras {
namespace {

[[noreturn]] void refuse_hdf5(std::string_view cause) {
  fail(ErrorCode::kDataLoss, "expected an HDF5 file, but found a damaged one: {}", cause);
}

// A sound file takes milliseconds, unless it is compressed.
Confinement confinement_for(std::uint64_t file_size) {
  constexpr std::uint64_t kBytesEachSecond = 5'000'000;
  constexpr std::uint64_t kLibraryBytes = std::uint64_t{256} << 20U;
  constexpr std::uint64_t kMostThatDeflateSaves = 1032;
  const auto budget = static_cast<std::uint64_t>(MemoryBudget::limit());
  return {.cpu_seconds = 2 + static_cast<std::int64_t>(file_size / kBytesEachSecond),
          .more_bytes = kLibraryBytes + 3 * std::min(budget, file_size * kMostThatDeflateSaves)};
}

// Makes objects of a walk's fields, which are trusted no more than the file.
class Assembler {
 public:
  explicit Assembler(std::string& file) : file_(file) {}

  void add(const WireField& field) {
    switch (static_cast<WalkField>(field.number)) {
      case WalkField::kPath: return start_object(std::string(field.bytes));
      case WalkField::kAttribute:
        attribute_ = &object_->attributes[std::string(field.bytes)];
        return attribute_->clear();
      case WalkField::kAttributeText: attribute_->emplace_back(field.bytes); return;
      case WalkField::kDType: dtype_ = static_cast<DType>(field.varint); return;
      case WalkField::kSize: return shape_.push_back(static_cast<std::int64_t>(field.varint));
      case WalkField::kText: return texts_.push_back(field.bytes);
      case WalkField::kOffset: return take_from_file(field.varint);
      case WalkField::kElements: return take(field.bytes, [](std::string_view /*copied*/) {});
      case WalkField::kEndOfTexts:
        object_->elements = Tensor::from<std::string_view>(texts_, shape_);
        return;
      case WalkField::kErrorCode: code_ = static_cast<ErrorCode>(field.varint); return;
      case WalkField::kError: fail(code_, "{}", field.bytes);
    }
  }

  Hdf5Objects finish() && { return std::move(objects_); }

 private:
  void start_object(std::string path) {
    Interruption::poll_current();
    std::ranges::replace(path, '\\', '/');
    object_ = &objects_[path];
    shape_ = {};
    texts_.clear();
  }

  std::uint64_t byte_size() const {
    if (!is_numeric(dtype_) && dtype_ != DType::kBool) refuse_hdf5("a dataset has no type");
    return Shape{shape_.element_count(), static_cast<std::int64_t>(size_of(dtype_))}
        .element_count();
  }

  void take(std::string_view bytes, const auto& after_piece) {
    constexpr std::size_t kPieceBytes = std::size_t{4} << 20U;
    if (bytes.size() != byte_size()) refuse_hdf5("a dataset has the wrong size");
    object_->elements = arena_.allocate(dtype_, shape_);
    for (std::size_t done = 0; done < bytes.size(); done += kPieceBytes) {
      const std::string_view piece = bytes.substr(done, kPieceBytes);
      std::memcpy(object_->elements.mutable_bytes() + done, piece.data(), piece.size());
      after_piece(piece);
    }
    normalize_bools(object_->elements);
  }

  void take_from_file(std::uint64_t offset) {
    const std::uint64_t size = byte_size();
    if (offset > file_.size() || size > file_.size() - offset) {
      refuse_hdf5("a dataset lies past its end");
    }
    // A dataset may have several names. Any other overlap would read bytes that were given up.
    const auto next = taken_.lower_bound(offset);
    if (next != taken_.end() && next->first == offset && next->second.dtype() == dtype_ &&
        next->second.shape() == shape_) {
      object_->elements = next->second;
      return;
    }
    const auto end_of = [](auto taken) { return taken->first + taken->second.byte_size(); };
    if ((next != taken_.end() && next->first < offset + size) ||
        (next != taken_.begin() && end_of(std::prev(next)) > offset)) {
      refuse_hdf5("two datasets overlap");
    }
    take(std::string_view(file_).substr(offset, size), [&](std::string_view copied) {
      discard_pages(&file_[copied.data() - file_.data()], copied.size());
    });
    taken_.emplace(offset, object_->elements);
  }

  std::string& file_;
  WeightArena arena_;
  std::map<std::uint64_t, Tensor> taken_;
  Hdf5Objects objects_;
  Hdf5Object* object_ = &objects_[""];
  std::vector<std::string>* attribute_ = &object_->attributes[""];
  DType dtype_ = DType::kInvalid;
  Shape shape_;
  std::vector<std::string_view> texts_;
  ErrorCode code_ = ErrorCode::kDataLoss;
};

}  // namespace

const std::vector<std::string>* Hdf5Object::attribute(std::string_view name) const {
  const auto found = attributes.find(name);
  return found != attributes.end() ? &found->second : nullptr;
}

Hdf5Objects read_hdf5(std::string file) {
  if (!file.starts_with(kHdf5Magic)) refuse_hdf5("it does not start as one");
  const std::optional<std::string> walk =
      run_isolated(confinement_for(file.size()), [&] { return walk_hdf5(file); });
  if (!walk) refuse_hdf5("the HDF5 library could not get through it");
  Assembler assembler(file);
  for (const WireField& field : WireFields(*walk)) assembler.add(field);
  return std::move(assembler).finish();
}

}  // namespace fuseline::keras
