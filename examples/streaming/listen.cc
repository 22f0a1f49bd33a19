// Spots the word "stop" in text that arrives in pieces. Run it from the root of the repository.

#include <cstdio>
#include <string>

#include "fuseline/session.h"

int main() try {
  const auto model = fuseline::Model::load("examples/streaming/model", {.threads = 1});
  fuseline::Session session = model.session();
  for (const std::string_view piece : {"please st", "op here"}) {
    const fuseline::TensorMap outputs = session.run({{"text", fuseline::Tensor::scalar(piece)}});
    std::puts(to_string(outputs.at("ends")).c_str());  // int64[0]{}, and then int64[1]{11}
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
