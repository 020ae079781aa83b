// Times each optimisation on and off. A name reads optimisation/case/pass/setting, from which
// table.py makes a table.
#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linnet/activation.h>
#include <linnet/autograd.h>
#include <linnet/conv.h>
#include <linnet/norm.h>
#include <linnet/pooling.h>
#include <linnet/random.h>
#include <linnet/runtime.h>
#include <linnet/view.h>

#include <array>

#include "core/internal/tape.h"
#include "ops/conv/conv_plan.h"
#include "ops/kernels/norm/batch_norm.h"
#include "ops/kernels/tile/rows.h"

namespace linnet {
namespace {

using Tensors = std::vector<Tensor>;
using Computation = std::function<Tensor(const Tensors& inputs, bool optimised)>;

/// Some optimisations act on the backward through the forward, so the two are timed together.
enum class Pass { Forward, Backward, Both };

void add_pair(const std::string& name, Pass pass,
              const std::function<void(benchmark::State&, bool optimised)>& body) {
  const char* label = pass == Pass::Forward    ? "forward"
                      : pass == Pass::Backward ? "backward"
                                               : "both";
  for (const bool optimised : {true, false}) {
    const std::string full_name = fmt::format("{}/{}/{}", name, label, optimised ? "on" : "off");
    benchmark::RegisterBenchmark(full_name.c_str(), body, optimised)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
}

/// Times `computation` on random inputs that all need a gradient. The first is channels-last.
void add_computation(const std::string& name, const std::vector<Shape>& shapes,
                     const Computation& computation, Pass second_pass = Pass::Backward) {
  for (const Pass pass : {Pass::Forward, second_pass}) {
    add_pair(name, pass, [=](benchmark::State& state, bool optimised) {
      Tensors inputs;
      for (const Shape& shape : shapes) inputs.push_back(randn(shape));
      inputs[0] = inputs[0].contiguous(Layout::ChannelsLast);
      for (const Tensor& input : inputs) input.set_requires_grad();
      Tensor output = computation(inputs, optimised);
      const Tensor grad = randn(output.shape()).contiguous(Layout::ChannelsLast);
      while (state.KeepRunning()) {
        if (pass != Pass::Backward) output = computation(inputs, optimised);
        if (pass == Pass::Forward) continue;
        output.backward(grad, {.retain_graph = pass == Pass::Backward});
        for (const Tensor& input : inputs) input.set_grad({});
      }
      set_fusion(true);
    });
  }
}

void add_against_im2col(const Shape& input, const Shape& weight, const Conv2dFuncOptions& options) {
  add_computation(fmt::format("{} against im2col/[{}] * [{}]", to_string(options.algorithm),
                              fmt::join(input, ","), fmt::join(weight, ",")),
                  {input, weight}, [options](const Tensors& in, bool optimised) {
                    Conv2dFuncOptions chosen = options;
                    if (!optimised) chosen.algorithm = ConvAlgorithm::Im2col;
                    return conv2d(in[0], in[1], {}, chosen);
                  });
}

void add_algorithms() {
  // Channels in, channels out and image side of MobileNetV1's 1x1 layers.
  for (const auto& [in, out, side] : {std::array<std::int64_t, 3>{32, 64, 112},
                                      {128, 128, 56},
                                      {256, 256, 28},
                                      {512, 512, 14},
                                      {1024, 1024, 7}}) {
    add_against_im2col({32, in, side, side}, {out, in, 1, 1},
                       {.algorithm = ConvAlgorithm::Pointwise});
  }
  add_against_im2col({64, 1, 128, 64}, {100, 1, 3, 64}, {.algorithm = ConvAlgorithm::Flattened});
  add_against_im2col({32, 128, 28, 28}, {128, 1, 3, 3},
                     {.padding = 1, .groups = 128, .algorithm = ConvAlgorithm::Depthwise});
  add_against_im2col({32, 128, 28, 28}, {128, 128, 3, 3},
                     {.padding = 1, .algorithm = ConvAlgorithm::Winograd});
}

/// A copy with one more row and column of zeros. Each cell is written once, and backward is a view.
Tensor pad_bottom_right(const Tensor& input) {
  const std::int64_t height = input.size(2);
  const std::int64_t width = input.size(3);
  const auto inside = [=](const Tensor& padded) {
    return slice(slice(padded, 2, 0, height), 3, 0, width);
  };
  Op op("pad", {input});
  const Tensor padded = empty({input.size(0), input.size(1), height + 1, width + 1}, input.dtype(),
                              Layout::ChannelsLast);
  inside(padded).copy_(input);
  slice(padded, 2, height, height + 1).zero_();
  slice(padded, 3, width, width + 1).zero_();
  return op.finish(padded, {}, [inside](const BackwardContext& context) {
    return std::vector{inside(context.grad())};
  });
}

void add_padding() {
  for (const std::int64_t groups : {1, 64}) {
    add_computation(
        fmt::format(
            "four-sided padding against pad-then-convolve/[32,64,56,56] * [64,{},3,3], stride 2",
            64 / groups),
        {{32, 64, 56, 56}, {64, 64 / groups, 3, 3}}, [groups](const Tensors& in, bool optimised) {
          return conv2d(optimised ? in[0] : pad_bottom_right(in[0]), in[1], {},
                        {.stride = 2,
                         .padding = optimised ? Padding(0, 1, 0, 1) : Padding(0),
                         .groups = groups});
        });
  }
}

/// `batch_norm` never gives [N, C] to the per-plane kernel, so both sides call their kernels
/// directly: one pass for the sums and one for the result.
void add_batch_norm(Pass pass) {
  add_pair("2-D batch norm against per-plane/[256,1024]", pass,
           [pass](benchmark::State& state, bool optimised) {
             constexpr std::int64_t kRows = 256;
             constexpr std::int64_t kChannels = 1024;
             link_backward_kernels();  // This calls them without a backward.
             constexpr kernels::Planes kPlanes = {kRows, 1};
             const Tensor input = randn({kRows, kChannels});
             const Tensor grad = randn({kRows, kChannels});
             const Tensor constants = randn({kernels::kConstantCount, kChannels});
             const Tensor output = empty({kRows, kChannels});
             const bool forward = pass == Pass::Forward;

             const kernels::Prologue summed = {.channels = kChannels,
                                               .values = (forward ? input : grad).data<float>()};
             const kernels::Prologue normalised = {.channels = kChannels,
                                                   .values = input.data<float>(),
                                                   .constants = constants.data<float>()};
             kernels::Prologue result = normalised;
             if (!forward) result.gradient = grad.data<float>();
             auto* destination = output.mutable_data<float>();
             while (state.KeepRunning()) {
               if (optimised) {
                 kernels::Epilogue sums = {
                     .channels = kChannels,
                     .gather = forward ? kernels::Gather::Moments : kernels::Gather::GradientSums,
                     .input = forward ? kernels::Prologue{} : normalised};
                 kernels::transfer_rows(kRows, summed, sums);
                 benchmark::DoNotOptimize(sums.total());
                 kernels::Epilogue epilogue = {.values = destination, .channels = kChannels};
                 kernels::transfer_rows(kRows, result, epilogue);
               } else {
                 benchmark::DoNotOptimize(
                     forward ? kernels::plane_moments(kPlanes, summed)
                             : kernels::plane_gradient_sums(kPlanes, normalised, summed.values));
                 kernels::form_planes(kPlanes, result, destination);
               }
             }
           });
}

void add_plans() {
  for (const std::int64_t groups : {1, 32}) {
    add_computation(
        fmt::format("cached against rebuilt plans/[1,32,14,14] * [32,{},3,3], stride 2",
                    32 / groups),
        {{1, 32, 14, 14}, {32, 32 / groups, 3, 3}},
        [groups](const Tensors& in, bool optimised) {
          if (!optimised) clear_plan_cache();
          return conv2d(in[0], in[1], {}, {.stride = 2, .padding = 1, .groups = groups});
        },
        Pass::Both);
  }
}

void add_fusion() {
  add_computation(
      "fused against unfused/block 32-192-32 on [32,32,56,56]",
      {{32, 32, 56, 56}, {192, 32, 1, 1}, {192, 1, 3, 3}, {32, 192, 1, 1}},
      [](const Tensors& in, bool optimised) {
        set_fusion(optimised);
        const auto norm = [](const Tensor& x) {
          return batch_norm(x, {}, {}, {}, {}, {.training = true});
        };
        Tensor x = relu6(norm(conv2d(in[0], in[1])));
        x = relu6(norm(conv2d(x, in[2], {}, {.padding = 1, .groups = 192})));
        return global_avg_pool(norm(conv2d(x, in[3])));
      },
      Pass::Both);
}

}  // namespace
}  // namespace linnet

int main(int argc, char** argv) {
  using namespace linnet;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("isa", std::string(to_string(active_isa())));
  benchmark::AddCustomContext("threads", std::to_string(num_threads()));
  add_algorithms();
  add_padding();
  add_batch_norm(Pass::Forward);
  add_batch_norm(Pass::Backward);
  add_plans();
  add_fusion();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
