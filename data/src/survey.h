#pragma once

#include <linnet/dataset.h>

#include <array>
#include <string_view>

namespace linnet::data {

/// What a sample of a dataset looks like, and the defaults that follow from it.
class Survey {
 public:
  Survey(std::string_view op, const Dataset& dataset);

  Preprocessing complete(Preprocessing preprocessing) const;
  Augment augment() const;

  /// Mean and mean square of red, green, blue and luma.
  using Moments = std::array<std::array<double, 2>, 4>;

 private:
  enum class Kind { Small, Frames, Photos };

  Size2d input_size() const;

  Kind kind_ = Kind::Photos;
  Size2d median_size_;
  bool grey_ = true;
  Moments moments_ = {};
};

/// Whether no field is left for the data to decide.
bool is_complete(const Preprocessing& preprocessing);

}  // namespace linnet::data
