#pragma once

#include <string_view>
#include <tuple>

namespace fuseline::keras {

// The release of Keras that wrote a file, which decides what some settings mean. tf.keras gives
// numbers of its own: 2.2.4-tf up to TensorFlow 2.1, 2.3.0-tf for 2.2, 2.4.0 for 2.3 and 2.4, and
// TensorFlow's from then on.
struct Release {
  int major = 0;
  int minor = 0;
  int patch = 0;
  bool is_tf_keras = false;  // False for Keras 1, for standalone Keras up to 2.3, and for Keras 3.
  bool is_theano = false;    // Its backend, whose convolutions and padding are its own.

  // From text such as "2.2.4-tf".
  static Release parse(std::string_view version);

  bool at_least(int first, int second = 0, int third = 0) const {
    return std::tie(major, minor, patch) >= std::tie(first, second, third);
  }
  // Keras 3 began without passing on the masks of a layer that takes a list.
  bool passes_masks_of_lists() const { return !at_least(3) || at_least(3, 4); }
  bool is_standalone() const { return major < 3 && !is_tf_keras; }
};

}  // namespace fuseline::keras
