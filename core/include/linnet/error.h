#pragma once

#include <stdexcept>

namespace linnet {

/// The exception that Linnet throws. Its message names the operation, what it was given and what it
/// expected.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace linnet
