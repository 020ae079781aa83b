#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "core/internal/parallel.h"
#include "core/internal/pool.h"
#include "tests/deploy/cases.h"
#include "tests/support/tensors.h"

namespace {
std::atomic<std::int64_t> allocations = 0;
}

// The sanitizers bring an allocator of their own.
#ifndef LINNET_SANITIZE
void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* const memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
#endif

namespace linnet::test {
namespace {

using deploy::Session;
using SessionTest = OpTest;

// As a dataset's `read` or a loader's transform might.
TEST_F(SessionTest, CanBeBuiltInsideAWorker) {
  set_num_threads(2);
  const auto scribble = [](int /*worker*/) {
    const Scratch<float> scratch(100'000);
    std::fill_n(scratch.data(), 100'000, 99);
  };
  nn::Conv2d conv(3, 8, 1);
  const Tensor x = randn({1, 3, 4, 4});
  const deploy::Graph graph = deploy::capture(conv, x);
  std::optional<Session> session;
  run_workers(2, scribble);
  run_workers(2, [&](int worker) {
    if (worker == 0) session.emplace(graph);
  });
  run_workers(2, scribble);
  EXPECT_TRUE(matches(session.value()(x), conv(x).detach(), 1e-5));
}

TEST_F(SessionTest, ConvolutionsAreExactOnSmallIntegers) {
  Generator generator(0);
  for (int trial = 0; trial < 40; ++trial) {
    const auto any = [&](const Shape& choices) { return pick(generator, choices); };
    const bool depthwise = trial % 2 == 0;
    const std::int64_t groups = depthwise ? any({3, 8, 16, 21}) : any({1, 1, 2});
    const Shape kernel = {groups * (depthwise ? 1 : any({1, 7, 16, 33, 140})),
                          depthwise ? 1 : any({1, 3, 8, 130}), any({1, 1, 3, 5}),
                          any({1, 1, 2, 3, 5})};
    const Conv2dFuncOptions options = {{any({1, 1, 2}), any({1, 1, 2, 3})},
                                       {any({0, 1}), any({0, 2}), any({0, 1, 4}), any({0, 1})},
                                       {any({1, 2}), any({1, 1, 2})},
                                       groups};
    const Tensor weight = small_integers(kernel);
    const Tensor bias = small_integers({kernel[0]});
    Lambda layer([&](const Tensor& x) { return relu(conv2d(x, weight, bias, options)); });
    const Tensor x = small_integers({1, groups * kernel[1], any({9, 16}), any({9, 17, 30})});
    const deploy::Graph graph = deploy::capture(layer, x);
    const Tensor expected = layer(x);
    SCOPED_TRACE(trial);
    for_each_setting(
        [&](Layout layout) { EXPECT_TRUE(matches(Session(graph, {layout})(x), expected)); });
    EXPECT_TRUE(matches(Session(graph, {.mixed_precision = true})(x), expected));
  }
}

// Three threads cut a line of outputs between its channels, and a small product between its panels.
TEST_F(SessionTest, EachValueIsActivatedOnceHoweverALayerIsShared) {
  for (const std::int64_t taps : {1, 2, 3, 5, 7}) {
    for (const std::int64_t stride : {1, 2, 3}) {
      const std::int64_t groups = taps == 1 ? 1 : 523;
      const Tensor weight = randn({523, 523 / groups, taps, taps}) / 8;
      const Tensor bias = randn({523});
      Lambda layer([&](const Tensor& x) {
        return silu(conv2d(x, weight, bias, {stride, taps / 2, 1, groups}));
      });
      const Tensor x = randn({1, 523, 4, 17});
      const Session session(deploy::capture(layer, x), {.threads = 3});
      EXPECT_TRUE(matches(session(x), layer(x), 1e-5)) << taps << " taps, stride " << stride;
    }
  }
}

TEST_F(SessionTest, MixedPrecisionRoundsInputsAndWeightsToTheNearest) {
  const float given = 1 + 0x3p-9F;
  const float taken = mixed_precision_is_faster() ? 1 + 0x1p-7F : given;
  for (const std::int64_t channels : {3, 4}) {
    const Tensor weight = full({1, channels, 1, 1}, given);
    Lambda layer([&](const Tensor& x) { return conv2d(x, weight); });
    // The NaN lies right after the first pixel's last channel.
    const Tensor x = expand(floats({given, kNan}, {1, 1, 1, 2}), {1, channels, 1, 2});
    const Session session(deploy::capture(layer, zeros(x.shape())), {.mixed_precision = true});
    EXPECT_EQ(session(x).to_vector<float>()[0], static_cast<float>(channels) * taken * taken);
  }
}

TEST_F(SessionTest, AChainGivesTheSameResultInBandsOfAnyHeight) {
  Generator generator(0);
  for (int trial = 0; trial < 12; ++trial) {
    const auto any = [&](const Shape& choices) { return pick(generator, choices); };
    const auto window = [&](std::int64_t groups) {
      return Conv2dFuncOptions{
          any({1, 1, 2, 4}), {any({0, 1, 5}), any({0, 1, 5}), 1, 0}, any({1, 2}), groups};
    };
    const std::int64_t wide = any({20, 400});
    const Tensors weights = {small_integers({wide, 4, any({1, 3}), 1}),
                             small_integers({wide, 1, any({1, 3, 5}), 3}),
                             small_integers({3, wide, any({1, 1, 2}), 1})};
    const std::vector options = {Conv2dFuncOptions{.padding = any({0, 1})}, window(wide),
                                 window(1)};
    Lambda block([&](Tensor x) {
      for (int i = trial % 4 == 0 ? 1 : 0; i < 3; ++i)
        x = conv2d(relu6(x), weights[i], {}, options[i]);
      return x;
    });
    const Tensor x = small_integers({1, trial % 4 == 0 ? wide : 4, 70, 30});
    const deploy::Graph graph = deploy::capture(block, x);
    for (const int threads : {1, 2}) {
      EXPECT_TRUE(matches(Session(graph, {.threads = threads})(x), block(x))) << trial;
    }
  }
}

TEST_F(SessionTest, WinogradIsExactOnSmallIntegers) {
  const Tensor weight = small_integers({19, 17, 3, 3});
  const Tensor bias = small_integers({19});
  Lambda layer([&](const Tensor& x) {
    return relu(conv2d(x, weight, bias, {.padding = {1, 2, 0, 1}}));
  });
  const Tensor x = small_integers({3, 17, 20, 31});
  const deploy::Graph graph = deploy::capture(layer, x);
  for_each_setting(
      [&](Layout layout) { EXPECT_TRUE(matches(Session(graph, {layout})(x), layer(x))); });
  const Session session(graph, {.threads = 1});
  const Profiler profiler;
  session(x);
  EXPECT_THAT(profiler.rows(),
              testing::Contains(testing::Field(&ProfileRow::algorithm, "winograd")));
}

TEST_F(SessionTest, TheOutputMayBeTheInput) {
  Lambda module([](const Tensor& x) { return flip(x, {1}); });
  std::vector<float> values = {1, 2, 3, 4};
  Session(deploy::capture(module, zeros({1, 4}))).run(values, values);
  EXPECT_THAT(values, testing::ElementsAre(4, 3, 2, 1));
}

TEST_F(SessionTest, NanReachesTheOutput) {
  Lambda module([](const Tensor& x) {
    return max_pool2d(relu6(conv2d(x, ones({1, 1, 1, 1}))), 2);
  });
  const Session session(deploy::capture(module, zeros({1, 1, 2, 2})));
  EXPECT_TRUE(std::isnan(session(floats({1, kNan, 2, 3}, {1, 1, 2, 2})).item<float>()));
}

TEST_F(SessionTest, CallsFromSeveralThreadsGiveTheSameBitsAsOneBatch) {
  const Tensor x = randn({4, 3, 32, 32});
  const Session session(deploy::capture(*settled_model("mobilenet_small", 32), x), {.threads = 2});
  const Tensor expected = session(x);
  std::vector<std::thread> threads(4);
  for (int i = 0; i < 4; ++i) {
    threads[i] = std::thread([&, i] {
      for (int call = 0; call < 3; ++call) {
        EXPECT_TRUE(matches(session(slice(x, 0, i, i + 1)), slice(expected, 0, i, i + 1)));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// In a new process, which has no threads yet.
TEST(SessionDeathTest, StartsOnlyTheThreadsAskedFor) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto threads_after_a_run = [](int threads) {
    set_num_threads(1);
    nn::Conv2d layer(8, 8, 3);
    const Tensor x = randn({5, 8, 128, 128});
    const deploy::Graph graph = deploy::capture(layer, x);
    set_num_threads(7);
    Session(graph, {.layout = Layout::ChannelsLast, .threads = threads})(x);
    return static_cast<int>(
        std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
  };
  for (const int threads : {1, 2, 9}) {
    EXPECT_EXIT(_exit(threads_after_a_run(threads)), testing::ExitedWithCode(threads), "");
  }
}

TEST_F(SessionTest, RunAllocatesNothing) {
#ifdef LINNET_SANITIZE
  GTEST_SKIP() << "allocations are not counted under the sanitizers";
#endif
  std::vector<deploy::Graph> graphs;
  for (const Case& each : op_cases()) graphs.push_back(capture(each));
  const Tensor x = randn({4, 3, 64, 64});
  graphs.push_back(deploy::capture(*settled_model("resnet18", 64), x));
  graphs.push_back(deploy::capture(*settled_model("mobilenetv3_small_100", 64), x));
  graphs.push_back(deploy::quantize(graphs.back(), x, {.tolerance = kInf}).graph);
  graphs.push_back(graphs[graphs.size() - 2]);
  for (const deploy::Graph& graph : graphs) {
    const auto width = &graph == &graphs.back() ? deploy::DynamicQuantization::Int8
                                                : deploy::DynamicQuantization::None;
    const Session session(graph, {.threads = 2, .dynamic_quantization = width});
    const std::vector<float> input(3 * empty(graph.input_shape()).numel(), 1);
    std::vector<float> output(3 * empty(graph.output_shape()).numel());
    const std::int64_t before = allocations;
    session.run(input, output);
    EXPECT_EQ(allocations, before) << graph;
  }
  EXPECT_GT(allocations, 0);
}

TEST_F(SessionTest, WrongSizesAreRefused) {
  nn::Linear layer(3, 2);
  const Session session(deploy::capture(layer, zeros({1, 3})));
  std::vector<float> two(2);
  EXPECT_REFUSED(session.run(std::vector<float>(4), two), "Session", "4 float32 inputs", "[1, 3]");
  EXPECT_REFUSED(session.run(std::vector<float>(6), two), "Session", "room for 2");
  EXPECT_REFUSED(session.run(Shape(3), two), "Session", "3 int64 inputs");
  EXPECT_REFUSED(session(zeros({2, 4})), "Session", "[2, 4]", "[1, 3]");
  EXPECT_EQ(session(zeros({0, 3})).shape(), (Shape{0, 2}));
}

}  // namespace
}  // namespace linnet::test
