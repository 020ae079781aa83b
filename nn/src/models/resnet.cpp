#include <linnet/arithmetic.h>
#include <linnet/layers.h>

#include "nn/src/init.h"
#include "nn/src/models/families.h"

namespace linnet::nn {
namespace {

struct BasicBlock : Module {
  BasicBlock(std::int64_t in, std::int64_t out, std::int64_t stride)
      : conv1(child("conv1", padded_conv(in, out, 3, stride))),
        bn1(child("bn1", BatchNorm(out))),
        conv2(child("conv2", padded_conv(out, out, 3))),
        bn2(child("bn2", BatchNorm(out))),
        downsample(child("downsample",
                         stride == 1 && in == out
                             ? Sequential()
                             : Sequential(padded_conv(in, out, 1, stride), BatchNorm(out)))) {
    fill_zero(bn2.weight());  // The block starts as its shortcut alone.
  }

  Tensor forward(const Tensor& x) override {
    const Tensor y = bn2(conv2(relu(bn1(conv1(x)))));
    return relu(y + downsample(x));
  }

  Conv2d& conv1;
  BatchNorm& bn1;
  Conv2d& conv2;
  BatchNorm& bn2;
  Sequential& downsample;
};

struct ResNet18 : Module {
  explicit ResNet18(const ModelOptions& options)
      : conv1(child("conv1", padded_conv(options.in_channels, 64, 7, 2))),
        bn1(child("bn1", BatchNorm(64))),
        maxpool(child("maxpool", MaxPool2d(3, {.stride = 2, .padding = 1}))),
        layer1(child("layer1", stage(64, 64, 1))),
        layer2(child("layer2", stage(64, 128, 2))),
        layer3(child("layer3", stage(128, 256, 2))),
        layer4(child("layer4", stage(256, 512, 2))),
        drop(child("drop", Dropout(options.dropout))),
        fc(child("fc", Linear(512, options.classes))) {
    init_convolutions_by_fan_out(*this);
  }

  static Sequential stage(std::int64_t in, std::int64_t out, std::int64_t stride) {
    return Sequential(BasicBlock(in, out, stride), BasicBlock(out, out, 1));
  }

  Tensor forward(const Tensor& x) override {
    Tensor y = maxpool(relu(bn1(conv1(x))));
    for (Sequential* layer : {&layer1, &layer2, &layer3, &layer4}) y = (*layer)(y);
    return fc(drop(global_avg_pool(y)));
  }

  Conv2d& conv1;
  BatchNorm& bn1;
  MaxPool2d& maxpool;
  Sequential& layer1;
  Sequential& layer2;
  Sequential& layer3;
  Sequential& layer4;
  Dropout& drop;
  Linear& fc;
};

}  // namespace

std::unique_ptr<Module> build_resnet18(const ModelOptions& options) {
  return std::make_unique<ResNet18>(options);
}

}  // namespace linnet::nn
