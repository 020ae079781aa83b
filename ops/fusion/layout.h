#pragma once

#include "core/internal/strides.h"

namespace linnet {

/// The layout for a result that follows `input`: row-major, unless it is clearly channels-last.
inline Layout layout_of(const Tensor& input) {
  const Shape& shape = input.shape();
  const Shape order = dense_strides_like(shape, input.strides());
  const auto is = [&](Layout layout) {
    return same_strides(shape, order, strides_for(shape, layout));
  };
  return is(Layout::ChannelsLast) && !is(Layout::RowMajor) ? Layout::ChannelsLast
                                                           : Layout::RowMajor;
}

}  // namespace linnet
