// Estimates how a training step would scale on more cores than this machine has. One thread runs
// the workers of each parallel region in turn. The estimate is the serial time plus each region's
// slowest thread, so it leaves out barriers, traffic between cores and the limits of memory.
//
//     linnet_critical_path [STEPS [MODEL...]]
#include <fmt/format.h>
#include <linnet/linnet.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "core/internal/parallel.h"

namespace {

using namespace linnet;

struct Estimate {
  double serial = 0;    // Seconds outside the regions.
  double parallel = 0;  // Those of their slowest workers.
  std::size_t regions = 0;

  double seconds() const { return serial + parallel; }
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Each region counts with its median over the steps, so that an interruption does not.
Estimate estimate(const std::function<void()>& step, int threads, int steps) {
  set_num_threads(threads);
  std::vector<double> serial;
  std::vector<std::vector<double>> longest;
  for (int i = -1; i < steps; ++i) {
    const CriticalPath path;
    const auto start = std::chrono::steady_clock::now();
    step();
    if (i < 0) continue;  // It makes the plans.
    serial.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    longest.resize(path.regions.size());
    for (std::size_t region = 0; region < longest.size(); ++region) {
      serial.back() -= path.regions[region].total_seconds;
      longest[region].push_back(path.regions[region].longest_seconds);
    }
  }
  Estimate result = {.serial = median(serial), .regions = longest.size()};
  for (const std::vector<double>& region : longest) result.parallel += median(region);
  return result;
}

void print_row(const std::string& name, int steps) {
  const bool is_small = name == "mobilenet_small";
  const std::int64_t batch = is_small ? 128 : 32;
  const std::int64_t side = is_small ? 32 : 224;
  const auto model = nn::create_model(name, {.classes = 10});
  const Tensor images = randn({batch, 3, side, side}).contiguous(Layout::ChannelsLast);
  const Tensor labels = randint(0, 10, {batch});
  nn::SGD optimizer(model->parameters(), {.lr = 0.01, .momentum = 0.9});
  const auto step = [&] {
    optimizer.zero_grad();
    cross_entropy((*model)(images), labels).backward();
    optimizer.step();
  };
  const double one = estimate(step, 1, steps).seconds();
  const Estimate sixteen = estimate(step, 16, steps);
  fmt::print("| {} | {:.0f} | {:.1f}x | {:.1f}x | {:.1f} | {} |\n", name, 1e3 * one,
             one / sixteen.seconds(), one / estimate(step, 64, steps).seconds(),
             1e3 * sixteen.serial, sixteen.regions);
}

}  // namespace

int main(int argc, char** argv) {
  const int steps = argc > 1 ? std::max(1, std::stoi(argv[1])) : 5;
  std::vector<std::string> models(argv + std::min(argc, 2), argv + argc);
  if (models.empty()) {
    models = {"mobilenet_small", "mobilenetv1_100", "mobilenetv2_100", "mobilenetv3_small_100"};
  }
  fmt::print(
      "| Model | One thread (ms) | Estimate for 16 | Estimate for 64 | Serial at 16 (ms) | Regions "
      "|\n"
      "|---|--:|--:|--:|--:|--:|\n");
  for (const std::string& model : models) print_row(model, steps);
}
