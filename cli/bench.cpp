#include <linnet/linnet.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <optional>

#include <numeric>
#include "commands.h"
#include "results.h"

namespace linnet::cli {
namespace {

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

/// So that the memory of capturing and quantising does not count as the step's.
void restart_peak() {
#ifdef __linux__
  std::ofstream("/proc/self/clear_refs") << 5;
#endif
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

using Step = std::function<void()>;

Tensor random_images(const BenchArguments& arguments, std::int64_t batch) {
  return randn({batch, 3, arguments.image_size.height, arguments.image_size.width});
}

ModelInfo bench_info(const BenchArguments& arguments) {
  return {.architecture = arguments.model,
          .classes = std::vector<std::string>(arguments.classes),
          .preprocessing = {.size = arguments.image_size, .channels = 3},
          .task = arguments.task};
}

Step eager_step(const BenchArguments& arguments) {
  const std::shared_ptr task = find_task(arguments.task);
  const ModelInfo info = bench_info(arguments);
  const std::shared_ptr model = task->network(info);
  model->train(!arguments.inference);
  const Tensor images =
      random_images(arguments, arguments.batch_size).contiguous(Layout::ChannelsLast);
  if (arguments.inference) {
    return [=] {
      const NoGrad no_grad;
      (*model)(images).data<float>();
    };
  }
  const auto optimizer =
      std::make_shared<nn::SGD>(model->parameters(), nn::SGDOptions{.lr = 0.01, .momentum = 0.9});
  const Tensor targets = task->random_targets(info, arguments.batch_size, arguments.objects);
  return [=] {
    optimizer->zero_grad();
    task->loss((*model)(images), targets, {*model, info}).backward();
    optimizer->step();
  };
}

/// A file settles the model, the size and the precision, so `arguments` takes them from it.
deploy::Graph graph_to_time(BenchArguments& arguments) {
  if (!arguments.weights.empty()) {
    const Predictor predictor =
        load_predictor({.weights = locate_weights(arguments.weights, "")}).captured();
    arguments.task = predictor.info().task;
    arguments.model = predictor.info().architecture;
    arguments.image_size = predictor.info().preprocessing.size;
    arguments.precision = predictor.graph().is_quantized() ? "int8" : "fp32";
    return predictor.graph();
  }
  const Tensor samples = random_images(arguments, 2);
  deploy::Graph graph =
      deploy::capture(*find_task(arguments.task)->network(bench_info(arguments)), samples);
  if (arguments.precision != "int8") return graph;
  return deploy::quantize(graph, samples,
                          {.calibration = deploy::Calibration::MinMax, .tolerance = HUGE_VAL})
      .graph;
}

Step session_step(BenchArguments& arguments) {
  const deploy::Graph graph = graph_to_time(arguments);
  if (arguments.precision == "bf16" && !mixed_precision_is_faster()) arguments.precision = "fp32";
  deploy::SessionOptions options = {.mixed_precision = arguments.precision == "bf16"};
  if (arguments.precision == "int16")
    options.dynamic_quantization = deploy::DynamicQuantization::Int16;
  if (arguments.precision == "dynamic-int8")
    options.dynamic_quantization = deploy::DynamicQuantization::Int8;
  const deploy::Session session(graph, options);
  Shape shape = session.graph().input_shape();
  shape[0] = arguments.batch_size;
  const Shape& one = session.graph().output_shape();
  const std::int64_t outputs = std::accumulate(one.begin(), one.end(), shape[0], std::multiplies());
  return [session, images = randn(shape).to_vector<float>(),
          logits = std::vector<float>(outputs)]() mutable { session.run(images, logits); };
}

}  // namespace

int run_bench(BenchArguments arguments, bool json) {
  if (arguments.no_fusion) set_fusion(false);
  manual_seed(0);
  const bool in_session = arguments.inference && !arguments.eager;
  if (arguments.precision == "auto")
    arguments.precision = in_session ? "bf16" : to_string(fastest_precision());
  const Step run_step = in_session ? session_step(arguments) : eager_step(arguments);
  const MixedPrecision precision(in_session ? Precision::Float32
                                            : parse_precision(arguments.precision));
  const auto time_step = [&] {
    const auto start = std::chrono::steady_clock::now();
    run_step();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
  };

  release_cached_memory();
  const Memory idle = memory_use();
  restart_peak();
  for (int step = 0; step < kUntimedSteps; ++step) time_step();

  std::optional<Profiler> profiler;
  if (arguments.profile) profiler.emplace();
  std::vector<double> times(arguments.steps);
  std::generate(times.begin(), times.end(), time_step);
  const double peak_mib = memory_use().peak_mib;

  if (profiler) (json ? std::cerr : std::cout) << *profiler << std::endl;
  print_bench(arguments,
              {median(times), std::max(peak_mib, idle.peak_mib), peak_mib - idle.resident_mib},
              json);
  return 0;
}

}  // namespace linnet::cli
