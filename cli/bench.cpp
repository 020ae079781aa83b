#include <linnet/linnet.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <optional>

#include "commands.h"
#include "results.h"

namespace linnet::cli {
namespace {

constexpr std::int64_t kBenchClasses = 10;
constexpr int kUntimedSteps = 2;

struct Memory {
  double resident_mib = 0;
  double peak_mib = 0;
};

Memory memory_use() {
#ifdef __linux__
  // getrusage would not do: its peak starts from that of the parent process.
  Memory memory;
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmRSS:")) memory.resident_mib = std::stod(line.substr(6)) / 1024;
    if (line.starts_with("VmHWM:")) memory.peak_mib = std::stod(line.substr(6)) / 1024;
  }
  return memory;
#else
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const double peak_mib = static_cast<double>(usage.ru_maxrss) / (1 << 20);  // macOS counts bytes.
  return {peak_mib, peak_mib};
#endif
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

int run_bench(const BenchArguments& arguments, bool json) {
  if (arguments.no_fusion) set_fusion(false);
  manual_seed(0);
  const auto model = nn::create_model(arguments.model, {.classes = kBenchClasses});
  model->train(!arguments.inference);
  nn::SGD optimizer(model->parameters(), {.lr = 0.01, .momentum = 0.9});
  const Size2d size = arguments.image_size;
  const Tensor images =
      randn({arguments.batch_size, 3, size.height, size.width}).contiguous(Layout::ChannelsLast);
  const Tensor labels = randint(0, kBenchClasses, {arguments.batch_size});

  const auto time_step = [&] {
    const auto start = std::chrono::steady_clock::now();
    if (arguments.inference) {
      const NoGrad no_grad;
      (*model)(images).data<float>();
    } else {
      optimizer.zero_grad();
      cross_entropy((*model)(images), labels).backward();
      optimizer.step();
    }
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
  };

  release_cached_memory();
  const double idle_mib = memory_use().resident_mib;
  for (int step = 0; step < kUntimedSteps; ++step) time_step();

  std::optional<Profiler> profiler;
  if (arguments.profile) profiler.emplace();
  std::vector<double> times(arguments.steps);
  std::generate(times.begin(), times.end(), time_step);
  const double peak_mib = memory_use().peak_mib;

  if (profiler) (json ? std::cerr : std::cout) << *profiler << std::endl;
  print_bench(arguments, {median(times), peak_mib, peak_mib - idle_mib}, json);
  return 0;
}

}  // namespace linnet::cli
