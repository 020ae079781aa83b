// Capture, folding and files.
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/deploy/cases.h"
#include "tests/support/tensors.h"
#include "tests/vision/train/fixtures.h"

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

TEST_F(GraphTest, EveryOpOfEachFormatVersionStillGivesItsResult) {
  const nn::TensorMap run = nn::load_tensors(LINNET_STORED_FILES "/ops-results.safetensors");
  for (const char* name : {"/ops-v1.safetensors", "/ops-v2.safetensors"}) {
    const Session session(deploy::load_graph(std::string(LINNET_STORED_FILES) + name));
    EXPECT_TRUE(matches(session(run.at("input")), run.at("output"), 2e-5)) << name;
  }
}

TEST_F(GraphTest, AStoredGraphWithIndicesAndMasksStillGivesItsResults) {
  const Session session(deploy::load_graph(LINNET_STORED_FILES "/decisions-v2.safetensors"));
  const Tensors outputs = session.run({floats({1, -4, 3, 2}, {1, 4})});
  const std::vector<std::vector<double>> expected = {
      {2},            // argmax(x)
      {1, 0, 0, 1},   // inside = (x > 0) & (x <= 2)
      {1, 4, -3, 2},  // where(inside, x, -x)
      {-4},           // gather at argmin(x)
      {1, -4, 6, 2},  // scatter_add of the largest value at its own place
      {1, 0, 0, 1}};  // (x == 1) | ((x >= 3) ^ (x != -4)), as float32
  ASSERT_EQ(outputs.size(), expected.size());
  for (std::size_t i = 0; i < outputs.size(); ++i)
    EXPECT_EQ(outputs[i].to_vector<double>(), expected[i]) << i;
  EXPECT_EQ(outputs[0].dtype(), DType::Int64);
  EXPECT_EQ(outputs[1].dtype(), DType::Bool);
}

TEST_F(GraphTest, HasSeveralInputsAndOutputs) {
  const fixtures::Scratch scratch;
  TwoWayNet net;
  deploy::save_graph(scratch / "graph", net.capture());
  const deploy::Graph graph = deploy::load_graph(scratch / "graph");
  EXPECT_EQ(graph.input_shapes(), (std::vector<Shape>{{1, 3, 8, 10}, {1, 6}}));
  EXPECT_EQ(graph.output_shapes(),
            (std::vector<Shape>{{1, 8, 8, 10}, {1, 6, 3, 4}, {1, 2}, {1, 8, 8, 10}}));
  const Tensors in = TwoWayNet::batch(41);
  for_each_setting([&](Layout layout) {
    EXPECT_TRUE(all_match(Session(graph, {layout}).run(in), net.both(in), 1e-5));
  });
  const deploy::Quantized int8 = deploy::quantize(graph, in);
  EXPECT_TRUE(int8.graph.is_quantized());
  EXPECT_TRUE(all_match(Session(int8.graph).run(in), net.both(in), 0.1));

  const Session session(graph);
  EXPECT_REFUSED(session(in[0]), "Session", "4 outputs");
  EXPECT_REFUSED(session.run({in[0]}), "Session", "takes 2");
  EXPECT_REFUSED(session.run({in[0], slice(in[1], 0, 0, 3)}), "Session", "batches of one size");
}

TEST_F(GraphTest, GivesIndicesAndMasks) {
  const fixtures::Scratch scratch;
  DecidingNet net;
  const Tensor x = randn({9, 3, 6, 7});
  deploy::save_graph(scratch / "graph", net.capture(x));
  const deploy::Graph graph = deploy::load_graph(scratch / "graph");
  const std::vector dtypes = {DType::Int64, DType::Bool, DType::Float32};
  EXPECT_EQ(graph.output_dtypes(), dtypes);
  for_each_setting([&](Layout layout) {
    const Tensors outputs = Session(graph, {layout}).run({x});
    EXPECT_TRUE(all_match(outputs, net.all_outputs({x}), 1e-5));
    for (std::size_t i = 0; i < dtypes.size(); ++i) EXPECT_EQ(outputs[i].dtype(), dtypes[i]);
  });

  const deploy::Graph classes = deploy::capture(net, x);
  EXPECT_TRUE(matches(Session(classes)(x), net(x)));
  std::vector<float> room(2 * net(x).numel());
  EXPECT_REFUSED(Session(classes).run(x.to_vector<float>(), room), "Session", "output is int64");
  const deploy::Quantized int8 = deploy::quantize(classes, x, {.tolerance = 1});
  EXPECT_TRUE(int8.graph.is_quantized());
  EXPECT_DOUBLE_EQ(int8.divergence,
                   mean((Session(int8.graph)(x) != net(x)).to(DType::Float64)).item<double>());
  EXPECT_LT(int8.divergence, 0.1);
}

TEST_F(GraphTest, ATieThatRoundingTipsIsNoReasonToRefuse) {
  // It stands for a kernel that rounds one sample otherwise than a batch.
  static const OpDef kNudge = {"nudge", 1, [](const Tensors& in, const Settings& settings) {
                                 const bool is_alone = in[0].size(0) == 1;
                                 return in[0] + (arange(100) < settings.number("count")) *
                                                    (is_alone ? 1e-6 : 0);
                               }};
  const auto with_ties = [](std::int64_t count) {
    Lambda module([=](const Tensor& x) {
      return apply_op(kNudge, {0 * x}, {{"count", count}}) > 0;
    });
    return deploy::capture(module, ones({1, 100}));
  };
  EXPECT_NO_THROW(with_ties(1));
  EXPECT_REFUSED(with_ties(50), "capture", "mixes");
}

TEST_F(GraphTest, CapturesAModuleThatTakesAndGivesLists) {
  struct Pair : nn::Module {
    Tensors forward_all(const Tensors& in) override {
      if (mixes_samples) return {softmax(in[0], 0)};
      return {head(in.front()), in.front() * in.back()};
    }
    nn::Linear& head = child("head", nn::Linear(3, 2));
    bool mixes_samples = false;
  };
  nn::Sequential model;
  Pair& pair = model.add(Pair());
  const Tensors in = {randn({4, 3}), randn({4, 3})};
  EXPECT_TRUE(all_match(Session(deploy::capture(model, in)).run(in), model(in), 1e-5));
  EXPECT_TRUE(all_match(Session(deploy::capture(model, in[0])).run({in[0]}), model({in[0]}), 1e-5));
  pair.mixes_samples = true;
  EXPECT_REFUSED(deploy::capture(model, in), "capture", "in layer 0");
}

TEST_F(GraphTest, AUsersOpIsTrainedSavedAndRunLikeAnyOther) {
  EXPECT_TRUE(gradients_hold([](const Tensors& in) { return cube(in[0]); }, {normal({2, 3})}));
  const fixtures::Scratch scratch;
  nn::Sequential model(nn::Conv2d(3, 8, 1), Lambda(cube), nn::Conv2d(8, 2, 3));
  const Tensor x = randn({5, 3, 6, 7});
  deploy::save_graph(scratch / "graph", deploy::capture(model, x));
  static bool registered = false;
  if (!std::exchange(registered, true)) {
    EXPECT_THAT([&] { deploy::load_graph(scratch / "graph"); },
                fixtures::throws_with("\"cube\"", "register_op"));
  }
  deploy::register_op(kCube);
  const deploy::Graph graph = deploy::load_graph(scratch / "graph");
  for_each_setting(
      [&](Layout layout) { EXPECT_TRUE(matches(Session(graph, {layout})(x), model(x), 1e-5)); });
  EXPECT_TRUE(matches(Session(deploy::quantize(graph, x).graph)(x), model(x), 0.1));

  static const OpDef kImpostor = {"cube", 1, kCube.forward};
  EXPECT_REFUSED(deploy::register_op(kImpostor), "register_op", "already");
}

TEST_F(GraphTest, AUsersOpMayWriteInPlaceToWhatItMade) {
  static const OpDef kTwice = {"twice", 1, [](const Tensors& in, const Settings&) {
                                 const Tensor factor = full({4}, 2);
                                 const Tensor total = ones(in[0].shape()).add_(in[0] * factor);
                                 return total + in[0] * factor.fill_(5);
                               }};
  static const OpDef kOnce = {"once", 1, [](const Tensors& in, const Settings&) {
                                return Tensor(ones(in[0].shape()).add_(in[0], 7));
                              }};
  const Tensor x = randn({5, 4, 4});
  for (const OpDef* def : {&kTwice, &kOnce}) {
    const Session session(capture_of([=](const Tensor& in) { return apply_op(*def, {in}); }));
    EXPECT_TRUE(matches(session(x), 1 + 7 * x, 1e-6)) << def->name;
  }
}

TEST_F(GraphTest, ACustomOpOfOtherOpsNeedsNoDefinition) {
  const deploy::Graph graph = capture_of(
      [](const Tensor& x) { return custom_op("relu", {x}, [&](auto&) { return x * x; }, {}); });
  const Tensor x = randn({3, 4, 4});
  EXPECT_TRUE(matches(Session(graph)(x), x * x));
}

TEST_F(GraphTest, ActivationsAndFactorsFoldIntoALinearLayerOnTokens) {
  const Tensor factors = randn({6});
  nn::Sequential model(nn::Linear(4, 8), nn::GELU(), nn::Linear(8, 6),
                       Lambda([&](const Tensor& x) { return factors * x; }));
  EXPECT_THAT(
      listing(deploy::capture(model, randn({1, 5, 4}))),
      testing::AllOf(testing::HasSubstr("linear+gelu"), testing::Not(testing::HasSubstr("mul"))));
}

TEST_F(GraphTest, WhatNeedsTheSizeIsRefusedWhenThatIsDynamic) {
  if (!LINNET_HAS_ONNX) GTEST_SKIP() << "this build has no ONNX";
  const fixtures::Scratch scratch;
  const auto exported = [&](const std::function<Tensor(const Tensor&)>& function) {
    deploy::export_onnx(scratch / "onnx", capture({"", {2, 8, 8}, function}),
                        {.dynamic_size = true});
  };
  using T = const Tensor&;
  EXPECT_REFUSED(exported([](T x) { return flatten(x, 1); }), "export_onnx", "reshape", "dynamic");
  EXPECT_REFUSED(exported([](T x) { return slice(x, 2, 0, x.size(2) / 2); }), "export_onnx",
                 "slice");
  EXPECT_REFUSED(exported([](T x) { return flip(x, {3}); }), "export_onnx", "gather");
  EXPECT_REFUSED(exported([](T x) { return max_pool2d(x, 3, {.ceil_mode = true}); }), "export_onnx",
                 "max_pool");
  EXPECT_FALSE(std::filesystem::exists(scratch / "onnx"));
  EXPECT_NO_THROW(exported([](T x) { return flip(slice(x, 1, 0, 2), {1}); }));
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
  const auto raw = [](T x) {
    return custom_op("square", {x}, [&](auto&) { return x * x.to_vector<float>()[0]; }, {});
  };
  EXPECT_REFUSED(capture_of(raw), "capture", "square in layer 1 cannot be captured");
  static const OpDef kRunningTotal = {
      "total", 1, [](const Tensors& in, const Settings&) { return cumsum(in[0], 0); }};
  EXPECT_REFUSED(capture_of([](T x) { return apply_op(kRunningTotal, {x}); }), "capture", "mixes");
  static const OpDef kNamesake = {"exp", 1, kRunningTotal.forward};
  EXPECT_REFUSED(capture_of([](T x) { return apply_op(kNamesake, {x}); }), "capture", "built-in");
  EXPECT_REFUSED(capture_of([](T x) { return sort(x).values; }), "capture", "sort in layer 1");
  EXPECT_REFUSED(capture_of([](T x) { return x.to(DType::UInt8); }), "capture", "no uint8");
  EXPECT_REFUSED(capture_of([](T x) { return ~argmax(x, 1); }), "capture", "not in layer 1");
  EXPECT_REFUSED(capture_of([](T x) { return argmax(x, 0); }), "capture", "argmax");
  EXPECT_REFUSED(capture_of([](T x) {
                   return pad(argmax(x, 1), {1, 1});
                 }),
                 "capture", "pad", "int64");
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
    return cases[1].function(cases[7].function(cases[2].function(input)));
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
  EXPECT_THAT([&] { load_with("/version", 3); }, fixtures::throws_with("bad", "format version 3"));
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
