#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fuseline {

// A role of a fused op, such as "x", and the tensor of the saved graph that plays it.
struct FusionPort {
  std::string role;
  std::string tensor_name;
};

// A scope that runs as a fused op, such as a lookup, or a recurrent layer in one direction.
struct Fusion {
  std::string pass_name;
  std::string op;
  std::string scope;
  std::int64_t replaced = 0;  // How many nodes it stands for.
  std::vector<FusionPort> inputs;
  std::vector<FusionPort> outputs;
};

// A scope that came close to fusing, and why it runs op by op instead.
struct NearMiss {
  std::string pass_name;
  std::string scope;
  std::string reason;
};

}  // namespace fuseline
