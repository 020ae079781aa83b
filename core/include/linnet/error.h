#pragma once

#include <stdexcept>

namespace linnet {

/// What Linnet throws. The message names the operation, what came and what was expected.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace linnet
