#include <linnet/autograd.h>
#include <linnet/runtime.h>
#include <linnet/session.h>

#include <algorithm>
#include <atomic>

#include "core/src/check.h"
#include "core/src/profile_timer.h"
#include "core/src/strides.h"
#include "core/src/tensor_impl.h"
#include "deploy/src/workspace.h"

namespace linnet::deploy {
namespace {

// Values in a step below which another thread costs more than it saves.
constexpr std::int64_t kStepGrain = 4096;

/// A std::function keeps a reference without allocating.
template <typename Body>
void on_threads(int threads, const Body& body) {
  run_workers(threads, std::cref(body));
}

std::unique_ptr<linnet::detail::ProfileTimer> time_step(const Step& step) {
  auto timer = linnet::detail::ProfileTimer::start(step.op, false, step.arguments);
  if (timer) linnet::detail::ProfileTimer::note_work(step.algorithm, step.flops);
  return timer;
}

}  // namespace

class Session::Runner {
 public:
  Runner(const Graph& captured, const SessionOptions& options)
      : graph(captured),
        layout(options.layout),
        threads_(options.threads > 0 ? options.threads : num_threads()),
        plan_(make_plan(nodes_of(graph), layout, threads_)) {
    pool_.idle.emplace_back(plan_, threads_);
  }

  template <typename T>
  void run(std::span<const T> input, std::span<float> output) {
    const std::int64_t inputs = element_count(graph.input_shape());
    const std::int64_t outputs = element_count(graph.output_shape());
    const std::int64_t batch = std::ssize(input) / inputs;
    if (dtype_of<T> != graph.input_dtype() || std::ssize(input) != batch * inputs ||
        std::ssize(output) != batch * outputs) {
      fail(
          "Session: there are {} {} inputs and room for {} outputs, but each sample takes {} {} "
          "and "
          "gives {}",
          input.size(), dtype_of<T>, output.size(), graph.input_dtype(), graph.input_shape(),
          graph.output_shape());
    }
    const Lease workspace(pool_, plan_, threads_);
    const auto task = [&](std::int64_t sample, int arena, int thread) {
      return Task{workspace->arena(arena), workspace->scratch(thread), &input[sample * inputs],
                  &output[sample * outputs]};
    };

    // A thread that has a sample to itself never waits, and keeps that sample in its own cache.
    const std::int64_t alone = batch % threads_ > threads_ / 2 ? batch : batch - batch % threads_;
    std::atomic<std::int64_t> next = threads_;
    on_threads(alone > 0 ? threads_ : 1, [&](int thread) {
      for (std::int64_t sample = thread; sample < alone; sample = next++) {
        for (const Step& step : plan_.steps) {
          const auto timer = time_step(step);
          step.run(task(sample, thread, thread));
        }
      }
    });
    for (std::int64_t sample = alone; sample < batch; ++sample) {
      for (const Step& step : plan_.steps) {
        const auto timer = time_step(step);
        const auto parts =
            static_cast<int>(std::clamp<std::int64_t>(step.values / kStepGrain, 1, threads_));
        on_threads(parts, [&](int thread) {
          Task part = task(sample, 0, thread);
          part.part = thread;
          part.parts = parts;
          step.run(part);
        });
      }
    }
  }

  const Graph graph;
  const Layout layout;

 private:
  int threads_;
  Plan plan_;
  Lease::Pool pool_;
};

Session::Session(const Graph& graph, const SessionOptions& options) {
  if (options.threads < 0 || options.threads > 1024) {
    fail("Session: threads is {}, but must be from 0 to 1024", options.threads);
  }
  runner_ = std::make_shared<Runner>(graph, options);
}

void Session::run(std::span<const float> input, std::span<float> output) const {
  runner_->run(input, output);
}

void Session::run(std::span<const std::int64_t> input, std::span<float> output) const {
  runner_->run(input, output);
}

Tensor Session::operator()(const Tensor& input) const {
  check_defined("Session", "the input", input);
  const Shape& sample = graph().input_shape();
  const DType dtype = graph().input_dtype();
  if (input.dim() == 0 || is_floating(input.dtype()) != is_floating(dtype) ||
      !std::equal(sample.begin() + 1, sample.end(), input.shape().begin() + 1,
                  input.shape().end())) {
    fail("Session: the input is {} {}, but the graph takes batches of {} {}", input.dtype(),
         input.shape(), dtype, sample);
  }
  const Tensor values = input.detach().to(dtype).contiguous(runner_->layout);
  Shape shape = graph().output_shape();
  shape[0] *= input.size(0);
  Tensor output = empty(shape, DType::Float32, runner_->layout);
  const std::span<float> results(write_pointer<float>(output), output.numel());
  if (dtype == DType::Int64) {
    run(std::span(values.data<std::int64_t>(), values.numel()), results);
  } else {
    run(std::span(values.data<float>(), values.numel()), results);
  }
  return output;
}

const Graph& Session::graph() const { return runner_->graph; }

}  // namespace linnet::deploy
