// Prints two tables: a session beside eager code, and a training step with each activation beside
// hardswish. Usage: linnet_backbones [SECONDS for each row] [PART OF A ROW'S NAME]
#include <fmt/format.h>
#include <linnet/linnet.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

namespace {

using namespace linnet;

struct Budget {
  double seconds;
  std::string filter;

  bool skips(const std::string& name) const { return name.find(filter) == std::string::npos; }
};

/// The median milliseconds of each. They take turns, so that both meet the same machine.
std::array<double, 2> time_in_turn(const std::array<std::function<void()>, 2>& calls,
                                   double seconds) {
  using Clock = std::chrono::steady_clock;
  std::array<std::vector<double>, 2> times;
  for (const auto& call : calls) call();
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  do {
    for (std::size_t i = 0; i < 2; ++i) {
      const auto start = Clock::now();
      calls[i]();
      times[i].push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    }
  } while (Clock::now() < end || (seconds > 0 && times[0].size() < 5));
  for (std::vector<double>& each : times) std::ranges::sort(each);
  return {times[0][times[0].size() / 2], times[1][times[1].size() / 2]};
}

void compare_with_eager(const std::string& name, nn::Module& module, Shape shape,
                        const Budget& budget, Layout layout = Layout::ChannelsLast) {
  if (budget.skips(name)) return;
  module.eval();
  const NoGrad no_grad;
  const deploy::Session session(deploy::capture(module, randn(shape)), {layout});
  fmt::print("| {} |", name);
  for (const std::int64_t batch : {1, 16}) {
    shape[0] = batch;
    const Tensor x = randn(shape).contiguous(layout);
    // Reading the result makes eager code finish what it had put off.
    const auto [eager, planned] =
        time_in_turn({[&] { module(x).data<float>(); }, [&] { session(x); }}, budget.seconds);
    fmt::print(" {:.2f} | {:.2f} | {:.2f} |", eager, planned, eager / planned);
  }
  fmt::print("\n");
}

void compare_sessions(const Budget& budget) {
  fmt::print(
      "| | Eager, 1 | Session | Ratio | Eager, 16 | Session | Ratio "
      "|\n|---|---|---|---|---|---|---|\n");
  compare_with_eager("ViT block", nn::create_model("dinov2_small")->submodule("encoder.layer.0"),
                     {1, 257, 384}, budget, Layout::RowMajor);
  compare_with_eager("ConvNeXt block",
                     nn::create_model("convnext_atto")->submodule("stages.1.blocks.0"),
                     {1, 80, 28, 28}, budget);
  nn::Upsample bilinear({.scale = 2, .mode = UpsampleMode::Bilinear});
  compare_with_eager("Bilinear", bilinear, {1, 64, 56, 56}, budget);
  compare_with_eager("Bilinear, row-major", bilinear, {1, 64, 56, 56}, budget, Layout::RowMajor);
  nn::Conv2d dense(64, 64, 3, {.padding = 1});
  compare_with_eager("3x3", dense, {1, 64, 56, 56}, budget);
  compare_with_eager("3x3, row-major", dense, {1, 64, 56, 56}, budget, Layout::RowMajor);
  for (const std::string& name : nn::model_names()) {
    if (!budget.skips(name))
      compare_with_eager(name, *nn::create_model(name), {1, 3, 224, 224}, budget);
  }
}

using Activation = Tensor (*)(const Tensor&);

struct InvertedResidual : nn::Module {
  InvertedResidual(std::int64_t channels, Activation function)
      : activation(function),
        expand(child("expand", normed(channels, 6 * channels, 1, 1))),
        filter(child("filter", normed(6 * channels, 6 * channels, 3, 6 * channels))),
        project(child("project", normed(6 * channels, channels, 1, 1))) {}

  static nn::Sequential normed(std::int64_t in, std::int64_t out, std::int64_t kernel,
                               std::int64_t groups) {
    return nn::Sequential(
        nn::Conv2d(in, out, kernel, {.padding = kernel / 2, .groups = groups, .bias = false}),
        nn::BatchNorm(out));
  }

  Tensor forward(const Tensor& x) override {
    return x + project(activation(filter(activation(expand(x)))));
  }

  Activation activation;
  nn::Sequential& expand;
  nn::Sequential& filter;
  nn::Sequential& project;
};

void compare_activations(const Budget& budget) {
  const std::vector<std::pair<std::string, Activation>> activations = {
      {"silu", silu},
      {"gelu", [](const Tensor& x) { return gelu(x); }},
      {"leaky_relu", [](const Tensor& x) { return leaky_relu(x); }},
      {"sigmoid", sigmoid}};
  fmt::print(
      "\n| Time over hardswish's | 24 x 56 x 56 | 32 x 28 x 28 | 96 x 14 x 14 "
      "|\n|---|---|---|---|\n");
  for (const auto& [name, activation] : activations) {
    if (budget.skips(name)) continue;
    fmt::print("| {} |", name);
    for (const Shape& shape :
         {Shape{32, 24, 56, 56}, Shape{32, 32, 28, 28}, Shape{32, 96, 14, 14}}) {
      const Tensor x = randn(shape).contiguous(Layout::ChannelsLast).set_requires_grad();
      InvertedResidual plain(shape[1], hardswish);
      InvertedResidual other(shape[1], activation);
      const auto [base, time] = time_in_turn(
          {[&] { plain(x).backward(x.detach()); }, [&] { other(x).backward(x.detach()); }},
          budget.seconds);
      fmt::print(" {:.2f} |", time / base);
    }
    fmt::print("\n");
  }
}

}  // namespace

int main(int argc, char** argv) {
  const Budget budget = {argc > 1 ? std::atof(argv[1]) : 1, argc > 2 ? argv[2] : ""};
  compare_sessions(budget);
  compare_activations(budget);
}
