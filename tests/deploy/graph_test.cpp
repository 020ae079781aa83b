// Capture, folding and files.
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/deploy/cases.h"
#include "tests/support/tensors.h"
#include "tests/train/fixtures.h"

namespace linnet::test {
namespace {

using deploy::Session;
using GraphTest = OpTest;

std::string listing(const deploy::Graph& graph) {
  std::ostringstream text;
  text << graph;
  return text.str();
}

deploy::Graph capture_of(const std::function<Tensor(const Tensor&)>& function) {
  nn::Sequential model(nn::Identity{}, Lambda(function));
  return deploy::capture(model, randn({1, 4, 4}));
}

TEST_F(GraphTest, EveryOpGivesTheModulesResultAtAnyBatchAfterSavingAndLoading) {
  const fixtures::Scratch scratch;
  for (const Case& each : op_cases()) {
    SCOPED_TRACE(each.name);
    deploy::save_graph(scratch / "graph", each.capture());
    const deploy::Graph graph = deploy::load_graph(scratch / "graph");
    for_each_setting([&](Layout layout) {
      const Tensor x = each.batch(layout == Layout::RowMajor ? 5 : 1);
      EXPECT_TRUE(matches(Session(graph, {layout})(x), each.function(x), 2e-5));
    });
  }
}

TEST_F(GraphTest, BuiltInModelsFoldToLayersAndGiveTheirLogits) {
  for (const std::string name : {"mobilenet_small", "mobilenetv3_small_100"}) {
    const auto model = settled_model(name, 40);
    const Tensor x = randn({3, 3, 40, 40});
    const deploy::Graph graph = deploy::capture(*model, x);
    EXPECT_TRUE(matches(Session(graph)(x), (*model)(x), 1e-4)) << name;
    EXPECT_THAT(listing(graph), testing::Not(testing::HasSubstr("identity")));
    EXPECT_THAT(listing(graph), testing::Not(testing::HasSubstr("bn1")));
  }
}

TEST_F(GraphTest, CaptureLeavesTheModuleAloneAndKeepsItsOwnWeights) {
  const auto model = fixtures::tiny_net();
  model->to(DType::Float64);
  const Tensor x = normal({2, 1, 8, 8});
  const RandomState before = random_state();
  const deploy::Graph graph = deploy::capture(*model, x);
  EXPECT_TRUE(model->is_training());
  EXPECT_EQ(random_state().step, before.step);
  EXPECT_EQ(graph.input_shape(), (Shape{1, 1, 8, 8}));
  EXPECT_EQ(graph.output_shape(), (Shape{1, 2}));

  model->eval();
  const Tensor expected = (*model)(x);
  const NoGrad no_grad;
  for (const Tensor& parameter : model->parameters()) parameter.zero_();
  EXPECT_TRUE(matches(Session(graph)(x), expected, 1e-5));
}

TEST_F(GraphTest, TokensGoThroughAnEmbedding) {
  nn::Sequential model(nn::Embedding(5, 3), nn::Flatten(), nn::Linear(12, 2));
  const Tensor tokens = randint(0, 5, {6, 4});
  const Session session(deploy::capture(model, tokens));
  EXPECT_TRUE(matches(session(tokens), model(tokens), 1e-5));
  EXPECT_REFUSED(session(tokens + 5), "embedding", "out of range");
  EXPECT_REFUSED(session(tokens.to(DType::Float32)), "Session", "int64 [1, 4]");
}

TEST_F(GraphTest, WhatCannotBeCapturedIsNamed) {
  using T = const Tensor&;
  const auto custom = [](const char* name) {
    return [=](T x) { return custom_op(name, {x}, [&](auto&) { return x * x; }, {}); };
  };
  EXPECT_REFUSED(capture_of(custom("square")), "capture", "square in layer 1 cannot be captured");
  EXPECT_REFUSED(capture_of(custom("relu")), "capture", "do not give the module's output");
  EXPECT_REFUSED(capture_of([](T x) { return where(x > 0, x, 0); }), "capture", "gt in layer 1");
  EXPECT_REFUSED(capture_of([](T x) { return x - mean(x, {0}); }), "capture", "mean", "first axis");
  EXPECT_REFUSED(capture_of([](T x) { return softmax(x, 0); }), "capture", "softmax", "mixes");
  EXPECT_REFUSED(capture_of([](T x) { return cat({x, x}); }), "capture", "cat", "mixes");
  EXPECT_REFUSED(capture_of([](T x) { return transpose(x, 0, 1); }), "capture", "permute");
  EXPECT_REFUSED(capture_of([](T x) { return x + randn({4}); }), "capture", "add", "changes");
  EXPECT_REFUSED(capture_of([](T x) { return x / sum(x).item<double>(); }), "capture", "item",
                 "layer 1");
  EXPECT_REFUSED(capture_of([](T x) { return x / x.size(0); }), "capture", "div");
  EXPECT_REFUSED(capture_of([](T x) { return relu(exp(x).mul_(2)); }), "capture", "relu",
                 "in place");
  EXPECT_REFUSED(capture_of([](T x) { return empty_like(x).copy_(x); }), "capture", "in-place");
  EXPECT_REFUSED(capture_of([](T x) { return batch_norm(x, {}, {}, {}, {}, {.training = true}); }),
                 "capture", "batch_norm", "mixes");
  EXPECT_REFUSED(capture_of([](T x) { return max(x).item<float>() > 99 ? x / 255 : x; }), "capture",
                 "item");
  EXPECT_REFUSED(capture_of([](T) { return ones({2}); }), "capture", "the output");
  // One that the output does not need does no harm.
  EXPECT_NO_THROW(capture_of([](T x) { return argmax(x, 1), relu(x); }));
}

TEST_F(GraphTest, ADamagedFileIsRefusedOrRuns) {
  const fixtures::Scratch scratch;
  const Tensor x = randn({4, 4, 7, 8});
  const std::vector<Case> cases = layer_cases();
  Lambda module([&](const Tensor& input) {
    return cases[1].function(cases[5].function(cases[2].function(input)));
  });
  deploy::save_graph(scratch / "good",
                     deploy::quantize(deploy::capture(module, x), x, {.tolerance = kInf}).graph);
  const nn::TensorMap tensors = nn::load_tensors(scratch / "good");
  const auto good =
      nlohmann::json::parse(nn::load_metadata(scratch / "good").at("linnet.graph")).flatten();
  const auto load_with = [&](const std::string& key, const nlohmann::json& value) {
    nlohmann::json changed = good;
    changed[key] = value;
    nn::save_tensors(scratch / "bad", tensors, {{"linnet.graph", changed.unflatten().dump()}});
    return deploy::load_graph(scratch / "bad");
  };
  EXPECT_THAT([&] { load_with("/version", 2); }, fixtures::throws_with("bad", "format version 2"));
  EXPECT_THAT([&] { load_with("/nodes/0/shape/2", 1 << 30); }, fixtures::throws_with("2^28"));

  const auto write = [&](const char* nodes) {
    nn::save_tensors(
        scratch / "bad", {{"w", ones({1, 1, 2, 2})}, {"b", ones({1})}},
        {{"linnet.graph",
          fmt::format(
              R"({{"version": 1, "nodes": [{{"op": "input", "shape": [1, 1, 3, 3]}}, {}]}})",
              nodes)}});
    return scratch / "bad";
  };
  EXPECT_THAT(
      [&] {
        deploy::load_graph(write(
            R"({"op": "sum", "inputs": [0], "settings": {"axes": []}, "shape": [1, 1, 1, 1]})"));
      },
      fixtures::throws_with("no axes"));
  const Session with_stray_setting(
      deploy::load_graph(write(R"("w", "b", {"op": "conv", "inputs": [0, 1, 2],
      "shape": [1, 1, 1, 1], "settings": {"stride": [1, 1], "padding": [0, 0, 0, 0],
      "dilation": [2, 2], "groups": [1], "ceil_mode": [0]}})")));
  EXPECT_EQ(with_stray_setting(reshape(arange(9, DType::Float32), {1, 1, 3, 3})).item<float>(), 17);

  const nlohmann::json values = {-1, 0, 1, 2, 5, 300, "add", "identity", "constant", "1", "relu"};
  Generator generator(0);
  int refused = 0;
  for (const auto& item : good.items()) {
    try {
      Session(load_with(item.key(), values[generator.below(std::ssize(values))]))(x);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, good.size() / 2);
}

}  // namespace
}  // namespace linnet::test
