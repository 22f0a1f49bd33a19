#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace fuseline::importer {

using ObjectId = std::int64_t;

// The Python objects that TensorFlow 2 saved, as a SavedModel lists them or as a checkpoint does.
// Both start from a root, and name each object's children in the same way.
class ObjectGraph {
 public:
  static constexpr ObjectId kRoot = 0;

  // The fields of a SavedModel's object, which has one of them.
  enum Kind : std::uint8_t {
    kUserObject = 4,
    kAsset = 5,
    kFunction = 6,
    kVariable = 7,
    kBareFunction = 8,
    kConstant = 9,
    kResource = 10,
  };

  struct Child {
    std::string_view name;
    ObjectId id;
  };

  // One trace of a function.
  struct Concrete {
    std::vector<ObjectId> captures;  // Its last inputs.
    std::string_view arguments;      // These two are StructuredValues.
    std::string_view results;
  };

  explicit ObjectGraph(std::string_view message);

  // These throw kDataLoss if there is no such object.
  std::string_view object(ObjectId id) const;
  std::vector<Child> children(ObjectId id) const;
  bool is(ObjectId id, Kind kind) const;
  std::string_view part(ObjectId id, Kind kind) const;
  // The names of a function's traces in the graph's library. None for another object.
  std::vector<std::string_view> traces(ObjectId id) const;

  bool has_concrete(std::string_view name) const { return concrete_.contains(name); }
  Concrete concrete(std::string_view name) const;

 private:
  std::vector<std::string_view> objects_;
  std::unordered_map<std::string_view, std::string_view> concrete_;
};

}  // namespace fuseline::importer
