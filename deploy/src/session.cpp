#include <linnet/autograd.h>
#include <linnet/runtime.h>
#include <linnet/session.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "core/internal/check.h"
#include "core/internal/profile_timer.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"
#include "core/internal/threads.h"
#include "deploy/src/plan.h"
#include "deploy/src/workspace.h"
#include "ops/kernels/link/int16_only.h"

namespace linnet::deploy {
namespace {

/// The caller's memory: the first sample of each input and output.
struct Batches {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
};

}  // namespace

class Session::Runner {
 public:
  Runner(const Graph& captured, const SessionOptions& options)
      : graph(captured),
        layout(options.layout),
        asked_threads(options.threads),
        plan_(make_plan(nodes_of(graph), options)),
        size_{plan_.arena_bytes, 0, num_threads()} {
    for (const Node& node : nodes_of(graph)) {
      if (node.is_input()) input_bytes_.push_back(element_count(node.shape) * size_of(node.dtype));
    }
    for (const int output : outputs_of(nodes_of(graph))) {
      const Node& node = nodes_of(graph)[output];
      output_bytes_.push_back(element_count(node.shape) * size_of(node.dtype));
    }
    size_.scratch_bytes = measure_scratch();
    pool_.idle.emplace_back(size_);
  }

  template <typename T>
  void run(std::span<const T> input, std::span<float> output) {
    if (input_bytes_.size() > 1 || output_bytes_.size() > 1) {
      fail("Session: the graph has {} inputs and {} outputs, so run it on a vector of tensors",
           input_bytes_.size(), output_bytes_.size());
    }
    if (const DType dtype = nodes_of(graph).back().dtype; dtype != DType::Float32) {
      fail("Session: the graph's output is {}, so run it on a tensor", dtype);
    }
    const std::size_t batch = input.size_bytes() / input_bytes_[0];
    if (dtype_of<T> != graph.input_dtype() || input.size_bytes() != batch * input_bytes_[0] ||
        output.size_bytes() != batch * output_bytes_[0]) {
      fail(
          "Session: there are {} {} inputs and room for {} outputs, but each sample takes {} {} "
          "and gives {}",
          input.size(), dtype_of<T>, output.size(), graph.input_dtype(), graph.input_shape(),
          graph.output_shape());
    }
    const void* from = input.data();
    void* const to = output.data();
    // Kernels work in the caller's memory, so an input that the output overlaps is set aside.
    const std::less<const void*> below;
    std::vector<T> copy;
    if (below(from, output.data() + output.size()) && below(to, input.data() + input.size())) {
      copy.assign(input.begin(), input.end());
      from = copy.data();
    }
    run({{&from, 1}, {&to, 1}}, static_cast<std::int64_t>(batch));
  }

  void run(const Batches& batches, std::int64_t batch) {
    const int threads = asked_threads > 0 ? asked_threads : std::min(size_.threads, num_threads());
    const ScopedThreads team(threads);
    Lease workspace(pool_, size_);
    // A thread that has a sample to itself never waits, and keeps that sample in its own cache.
    const std::int64_t alone = batch % threads > threads / 2 ? batch : batch - batch % threads;
    std::atomic<std::int64_t> next = threads;
    run_workers(alone > 0 ? threads : 1, [&](int thread) {
      const ScopedThreads by_itself(1);
      for (std::int64_t sample = thread; sample < alone; sample = next++) {
        run_sample(batches, sample, workspace->arena(thread), workspace->scratch(thread));
      }
    });
    for (std::int64_t sample = alone; sample < batch; ++sample) {
      run_sample(batches, sample, workspace->arena(0), workspace->scratch(0));
    }
  }

  const Graph graph;
  const Layout layout;
  const int asked_threads;

 private:
  void run_sample(const Batches& batches, std::int64_t sample, std::byte* arena,
                  ScratchStack* scratch, bool profiled = true) const {
    const auto pointer = [&](const Address& address) -> const void* {
      const std::size_t i = address.index;
      switch (address.base) {
        case Address::Base::Arena:
          return arena + address.offset;
        case Address::Base::Input:
          return static_cast<const std::byte*>(batches.inputs[i]) + sample * input_bytes_[i] +
                 address.offset;
        case Address::Base::Output:
          return static_cast<std::byte*>(batches.outputs[i]) + sample * output_bytes_[i] +
                 address.offset;
        case Address::Base::Constant:
          break;
      }
      return address.constant;
    };
    for (const Step& step : plan_.steps) {
      const auto timer =
          profiled ? detail::ProfileTimer::start(step.op, false, step.arguments) : nullptr;
      for (const Launch& launch : step.launches) {
        KernelCall call = {const_cast<void*>(pointer(launch.output))};
        std::transform(launch.inputs.begin(), launch.inputs.end(), call.inputs.begin(), pointer);
        const ScopedScratch lent(scratch);
        launch.kernel(call);
      }
    }
  }

  /// Returns the scratch memory that the kernels take, by running a sample of zeros on one thread.
  std::int64_t measure_scratch() const {
    const ScopedThreads alone(1);
    const std::vector<std::byte> blank(*std::max_element(input_bytes_.begin(), input_bytes_.end()));
    const std::vector<const void*> inputs(input_bytes_.size(), blank.data());
    std::vector<Buffer> results;
    std::vector<void*> outputs;
    outputs.reserve(output_bytes_.size());
    for (const std::size_t bytes : output_bytes_)
      outputs.push_back(results.emplace_back(bytes).data());
    const Buffer arena(plan_.arena_bytes);
    ScratchStack none;
    run_sample({inputs, outputs}, 0, arena.data(), &none, false);
    return static_cast<std::int64_t>(none.most_used);
  }

  Plan plan_;
  Workspace::Size size_;
  // The size of one sample of each input and output.
  std::vector<std::size_t> input_bytes_;
  std::vector<std::size_t> output_bytes_;
  Lease::Pool pool_;
};

void Session::link_dynamic_kernels() {
  static std::once_flag is_linked;
  std::call_once(is_linked, [] {
    kernels::link_attention_int16();
    kernels::link_backward<&kernels::dynamic_product_kernel>();
  });
}

void Session::build(const Graph& graph, const SessionOptions& options) {
  if (options.threads < 0 || options.threads > 1024) {
    fail("Session: threads is {}, but must be from 0 to 1024", options.threads);
  }
  const ScopedThreads team(options.threads);
  runner_ = std::make_shared<Runner>(graph, options);
}

void Session::run(std::span<const float> input, std::span<float> output) const {
  runner_->run(input, output);
}

void Session::run(std::span<const std::int64_t> input, std::span<float> output) const {
  runner_->run(input, output);
}

Tensors Session::run(const Tensors& inputs) const {
  const std::vector<Shape> samples = graph().input_shapes();
  if (inputs.size() != samples.size()) {
    fail("Session: there are {} inputs, but the graph takes {}", inputs.size(), samples.size());
  }
  const ScopedThreads team(runner_->asked_threads);
  Tensors dense;
  std::vector<const void*> from;
  for (const Tensor& input : inputs) {
    check_defined("Session", "the input", input);
    const Node& node = nodes_of(graph())[dense.size()];
    if (input.dim() == 0 || is_floating(input.dtype()) != is_floating(node.dtype) ||
        !std::equal(node.shape.begin() + 1, node.shape.end(), input.shape().begin() + 1,
                    input.shape().end())) {
      fail("Session: the input is {} {}, but the graph takes batches of {} {}", input.dtype(),
           input.shape(), node.dtype, node.shape);
    }
    if (input.size(0) != inputs[0].size(0)) {
      fail("Session: the inputs {} and {} must be batches of one size", inputs[0].shape(),
           input.shape());
    }
    from.push_back(read_address(
        dense.emplace_back(input.detach().to(node.dtype).contiguous(runner_->layout))));
  }
  const std::int64_t batch = inputs[0].size(0);
  Tensors outputs;
  std::vector<void*> to;
  for (const int output : outputs_of(nodes_of(graph()))) {
    const Node& node = nodes_of(graph())[output];
    Shape shape = node.shape;
    shape[0] *= batch;
    to.push_back(write_address(outputs.emplace_back(empty(shape, node.dtype, runner_->layout))));
  }
  runner_->run({from, to}, batch);
  return outputs;
}

Tensor Session::operator()(const Tensor& input) const {
  if (nodes_of(graph()).back().op == &kOutputsOp) {
    fail("Session: the graph has {} outputs, so run it on a vector of tensors",
         graph().output_shapes().size());
  }
  return run(Tensors{input})[0];
}

const Graph& Session::graph() const { return runner_->graph; }

}  // namespace linnet::deploy
