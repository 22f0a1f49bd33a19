#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "import/saved/saved_graph.h"
#include "import/trace/draft.h"

// One saved node may run in many places: a function's at each call, and one in a TensorFlow 1 loop
// in both the condition and the body. Scopes are those places, and they unfold as they are visited.
namespace fuseline::importer {

class Construct;
class Scope;

// A tensor in the scope where it is computed. For a node as such, the output is 0.
struct Site {
  Scope* scope = nullptr;
  TensorRef tensor;

  const SavedNode& node() const;
  SavedName name() const;
  Site input(std::int64_t index) const;

  friend bool operator==(const Site& a, const Site& b) = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Site& site) {
    return Hash::combine(std::move(hash), site.scope, site.tensor.node, site.tensor.output);
  }
};

class Scope {
 public:
  // The main graph. A fed tensor lies here, whatever frame it would be computed in.
  Scope(SavedGraph& saved_graph, const std::vector<TensorPath>& feeds);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  const Body& body() const { return *body_; }
  SavedGraph& saved_graph() const { return *saved_graph_; }
  const Limits& limits() const { return saved_graph_->limits(); }
  int depth() const { return depth_; }
  // What this is a part of; null for the main graph.
  Construct* construct() const { return construct_; }
  int part_index() const { return part_index_; }

  // What the names of this body's nodes start with.
  std::string_view prefix() const { return top_->prefix_; }
  // Of the main graph: the scope that the path's calls lead to.
  Scope& scope_of(const TensorPath& path);

  // Something of this body, as read from here. Throws if it is out of sight.
  Site tensor_site(TensorRef tensor);
  Site node_site(std::int32_t node);
  bool sees_node(std::int32_t node);
  std::optional<std::int32_t> feed_index(TensorRef tensor) const;
  SavedName name_of(TensorRef tensor) const;

  // What a call, If, Case, While, Exit or conditional's Merge in this scope belongs to.
  Construct& construct_at(std::int32_t node);

 private:
  friend class Construct;

  Scope(Construct& construct, int part_index, const Body& body, Frames::Id frame);
  Scope* find(Frames::Id frame);
  Site site_in(Frames::Id frame, TensorRef tensor);

  SavedGraph* saved_graph_;
  const Body* body_;
  Construct* construct_ = nullptr;
  int part_index_ = 0;
  Frames::Id frame_ = Frames::kTop;
  int depth_ = 0;
  Scope* main_ = this;
  int inner_scope_count_ = 0;  // Kept by the main graph.
  Scope* top_ = this;          // Of the same run of the body.

  // A node's name gets `prefix_`, unless it starts with `own_scope_` and so says where it is.
  std::string prefix_;
  std::string own_scope_;
  std::unordered_map<std::uint64_t, std::int32_t> feeds_;
  std::unordered_map<std::int64_t, std::unique_ptr<Construct>> constructs_;
};

// A call, loop or conditional in one scope, with one face for both dialects. A result or loop
// variable is identified by its position in a function, and by its Merge node in frames.
class Construct {
 public:
  enum class Kind : std::uint8_t { kCall, kLoop, kIf, kCase };
  // The parts of a loop. Those of an If are the branches taken on true and on false.
  static constexpr int kCondition = 0;
  static constexpr int kBody = 1;

  // A node that names functions.
  explicit Construct(Site owner);
  // A loop's frame, or the first branch of a conditional.
  Construct(Site owner, Frames::Id frame);

  Kind kind() const { return kind_; }
  bool is_conditional() const { return kind_ == Kind::kIf || kind_ == Kind::kCase; }
  bool has_frames() const { return frame_ != Frames::kTop; }
  // The node that names it.
  const Site& owner() const { return owner_; }
  int part_count() const { return static_cast<int>(parts_.size()); }
  Scope& part(int index);

  // A loop's condition, or what chooses the branch.
  Site predicate();
  // What a function's argument, or a loop variable at first, is given.
  Site argument(std::int32_t id);
  // What a part gives for a result, or a loop's body for a variable.
  Site result(int part, std::int32_t id);

 private:
  void name_part(Scope& part) const;

  Site owner_;
  Kind kind_ = Kind::kCall;
  Frames::Id frame_ = Frames::kTop;
  std::vector<std::string_view> functions_;
  std::vector<std::unique_ptr<Scope>> parts_;
};

// The Merge that stands for the loop variable that an Exit gives.
std::int32_t variable_of_exit(const Body& body, std::int32_t exit);

}  // namespace fuseline::importer
