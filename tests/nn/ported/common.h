#pragma once

#include <linnet/init.h>
#include <linnet/layers.h>

#include <functional>
#include <memory>

// Networks of torchvision, ported with public headers alone. Their state has torchvision's names.
namespace ported {

using namespace linnet;
using std::int64_t;

// Python passes classes around. Here a function makes the layer, and an empty one stands for None.
using MakeNorm = std::function<std::unique_ptr<nn::Module>(int64_t channels)>;
using MakeActivation = std::function<std::unique_ptr<nn::Module>()>;

/// Returns torchvision's Conv2dNormActivation.
inline nn::Sequential conv_block(int64_t in, int64_t out, int64_t kernel, nn::Conv2dOptions options,
                                 const MakeNorm& norm, const MakeActivation& activation) {
  options.padding = kernel / 2;
  nn::Sequential block(nn::Conv2d(in, out, kernel, options));
  if (norm) block.add(norm(out));
  if (activation) block.add(activation());
  return block;
}

}  // namespace ported
