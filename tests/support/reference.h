#pragma once

#include <linnet/conv.h>
#include <linnet/pooling.h>

#include <algorithm>

#include "tests/support/tensors.h"

// The definitions, as plain loops in double. Each returns the output, then the inputs' gradients.
namespace linnet::test {

inline Tensors reference_conv2d(const Tensors& inputs, const Tensor& grad,
                                const Conv2dFuncOptions& options) {
  const Shape& in = inputs[0].shape();
  const Shape& kernel = inputs[1].shape();
  const Shape& out = grad.shape();
  const Values x = inputs[0].to_vector<double>();
  const Values w = inputs[1].to_vector<double>();
  const Values b = inputs[2].to_vector<double>();
  const Values g = grad.to_vector<double>();
  Values y(g.size()), dx(x.size()), dw(w.size()), db(b.size());
  const std::int64_t height = in[2], width = in[3], depth = kernel[1];
  const std::int64_t plane = height * width, rows = kernel[2], columns = kernel[3];
  const double *xs = x.data(), *ws = w.data();
  double *dxs = dx.data(), *dws = dw.data();
  for (std::int64_t i = 0; i < std::ssize(y); ++i) {
    const std::int64_t left = i % out[3] * options.stride.width - options.padding.left;
    const std::int64_t top = i / out[3] % out[2] * options.stride.height - options.padding.top;
    const std::int64_t o = i / (out[2] * out[3]) % out[1];
    const std::int64_t n = i / (out[1] * out[2] * out[3]);
    const std::int64_t first_channel = n * in[1] + o / (out[1] / options.groups) * depth;
    const double gradient = g[i];
    double total = b[o];
    for (std::int64_t tap = 0; tap < rows * columns; ++tap) {
      const std::int64_t row = top + tap / columns * options.dilation.height;
      const std::int64_t column = left + tap % columns * options.dilation.width;
      if (row < 0 || row >= height || column < 0 || column >= width) continue;
      for (std::int64_t c = 0; c < depth; ++c) {
        const std::int64_t pixel = (first_channel + c) * plane + row * width + column;
        const std::int64_t weight = (o * depth + c) * rows * columns + tap;
        total += xs[pixel] * ws[weight];
        dxs[pixel] += gradient * ws[weight];
        dws[weight] += gradient * xs[pixel];
      }
    }
    y[i] = total;
    db[o] += gradient;
  }
  return {doubles(y, out), doubles(dx, in), doubles(dw, kernel), doubles(db, {out[1]})};
}

/// With the batch's statistics if `running` is empty, else with its mean and variance.
inline Tensors reference_batch_norm(const Tensors& inputs, const Tensor& grad,
                                    const Tensors& running) {
  const Shape& shape = inputs[0].shape();
  const Values x = inputs[0].to_vector<double>();
  const Values w = inputs[1].to_vector<double>();
  const Values b = inputs[2].to_vector<double>();
  const Values g = grad.to_vector<double>();
  const std::size_t channels = w.size(), plane = x.size() / shape[0] / channels;
  const double count = static_cast<double>(x.size()) / static_cast<double>(channels);
  Values y(x.size()), dx(x.size()), dw(channels), db(channels), mean(channels), variance(channels);
  const auto each = [&](const auto& body) {
    for (std::size_t i = 0; i < x.size(); ++i) body(i, i / plane % channels);
  };
  if (running.empty()) {
    each([&](auto i, auto c) { mean[c] += x[i] / count; });
    each([&](auto i, auto c) { variance[c] += (x[i] - mean[c]) * (x[i] - mean[c]) / count; });
  } else {
    mean = running[0].to_vector<double>();
    variance = running[1].to_vector<double>();
  }
  const auto unit = [&](auto i, auto c) {
    return (x[i] - mean[c]) / std::sqrt(variance[c] + 1e-5);
  };
  each([&](auto i, auto c) {
    y[i] = unit(i, c) * w[c] + b[c];
    dw[c] += g[i] * unit(i, c);
    db[c] += g[i];
  });
  each([&](auto i, auto c) {
    const double through_statistics = running.empty() ? (db[c] + unit(i, c) * dw[c]) / count : 0;
    dx[i] = (g[i] - through_statistics) * w[c] / std::sqrt(variance[c] + 1e-5);
  });
  return {doubles(y, shape), doubles(dx, shape), from_vector(dw), from_vector(db)};
}

inline Tensors reference_pool(bool maximum, const Tensor& input, const Tensor& grad, Size2d kernel,
                              const AvgPool2dOptions& options) {
  const Values x = input.to_vector<double>();
  const Values g = grad.to_vector<double>();
  const Shape& out = grad.shape();
  const std::int64_t height = input.size(2), width = input.size(3);
  Values y(g.size()), dx(x.size());
  Shape cells;
  for (std::int64_t i = 0; i < std::ssize(y); ++i) {
    const std::int64_t left = i % out[3] * options.stride.width - options.padding.left;
    const std::int64_t top = i / out[3] % out[2] * options.stride.height - options.padding.top;
    const std::int64_t bottom = std::min(top + kernel.height, height + options.padding.bottom);
    const std::int64_t right = std::min(left + kernel.width, width + options.padding.right);
    cells.clear();
    for (std::int64_t row = top; row < bottom; ++row) {
      for (std::int64_t column = left; column < right; ++column) {
        if (row < 0 || row >= height || column < 0 || column >= width) continue;
        cells.push_back((i / (out[2] * out[3]) * height + row) * width + column);
      }
    }
    if (maximum) {
      cells = {*std::max_element(cells.begin(), cells.end(),
                                 [&](auto a, auto b) { return x[a] < x[b]; })};
    }
    const auto divisor =
        static_cast<double>(!maximum && options.count_include_pad ? (bottom - top) * (right - left)
                                                                  : std::ssize(cells));
    for (const std::int64_t cell : cells) {
      y[i] += x[cell] / divisor;
      dx[cell] += g[i] / divisor;
    }
  }
  return {doubles(y, out), doubles(dx, input.shape())};
}

}  // namespace linnet::test
