#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "keras/config.h"
#include "keras/release.h"

namespace fuseline::keras {

// How the layers of a Functional model are wired. A layer is known by its position in the config.
class Topology {
 public:
  struct CallId {
    std::size_t layer = 0;
    std::size_t call = 0;

    friend auto operator<=>(const CallId& a, const CallId& b) = default;
  };
  struct Source {
    CallId made_by;
    std::size_t output = 0;
  };
  struct Port {
    std::string key;  // In a dict; else empty.
    Source source;
  };
  struct Arguments {
    std::vector<Datum> positional;
    Config keywords;
  };
  using Lookup = std::function<Masked(const Source& source)>;

  Topology() = default;
  // `config` is the model's.
  Topology(const Datum& config, const Release& release);

  // As tf.nest.flatten orders them.
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  // The calls that the outputs need, in the order that Keras runs them. Inputs are not among them.
  const std::vector<CallId>& steps() const { return steps_; }

  Arguments arguments_of(const CallId& id, const Lookup& lookup) const;

 private:
  struct Entry {
    std::string name;
    std::vector<Datum> calls;
    bool is_input = false;
    bool keeps_lists = false;       // A list of one tensor is not that tensor.
    std::int64_t first_node = 0;    // The number that its first call goes by,
    std::int64_t first_result = 0;  // and the same in `output_layers`.
  };

  bool is_reference(const Datum& datum) const;
  Source source_of(const Datum& reference, std::int64_t Entry::* first) const;
  void note_first_nodes(const Datum& datum);
  void add_ports(const Datum& datum, const std::string& key, std::vector<Port>& ports) const;
  Datum with_tensors(const Datum& datum, const Lookup& lookup) const;
  Datum keras2_inputs(const Datum& datum, const Lookup& lookup, const Datum*& keywords) const;
  void order_steps();
  void sort_steps_by_depth();

  bool is_keras3_ = false;
  std::vector<Entry> entries_;
  std::map<std::string, std::size_t, std::less<>> by_name_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<CallId> steps_;
};

}  // namespace fuseline::keras
