// Each row of the table against PyTorch, finite differences, and a session. ONNX Runtime gets the
// same rows from tools/export_cases.cpp.
#include <set>

#include "tests/deploy/cases.h"
#include "tests/support/tensors.h"
#include "tests/vision/train/fixtures.h"

namespace linnet::test {
namespace {

using OpCases = OpTest;

std::vector<Case> all_cases(DType dtype) {
  std::vector<Case> cases = op_cases(dtype);
  for (Case& each : eager_cases()) cases.push_back(std::move(each));
  return cases;
}

TEST_F(OpCases, GivePyTorchsValuesAndGradients) {
  const nn::TensorMap golden = nn::load_tensors(LINNET_TEST_GOLDEN "/ops.safetensors");
  for (const DType dtype : {DType::Float64, DType::Float32}) {
    for (const Case& each : all_cases(dtype)) {
      SCOPED_TRACE(each.name);
      const Tensors expected = {golden.at(each.name + "/value"),
                                golden.at(each.name + "/gradient")};
      const Tensor x = (2 * noise(each.name, each.shape(2))).to(dtype);
      const Tensor grad = noise("gradient", expected[0].shape()).to(dtype);
      for (const Layout layout : {Layout::RowMajor, Layout::ChannelsLast}) {
        EXPECT_TRUE(
            all_match(output_and_gradients([&](const Tensors& in) { return each.function(in[0]); },
                                           {x}, grad, layout),
                      expected, dtype == DType::Float64 ? 1e-12 : 2e-5));
      }
    }
  }
}

TEST_F(OpCases, PassGradcheck) {
  for (const Case& each : all_cases(DType::Float64)) {
    EXPECT_TRUE(gradients_hold([&](const Tensors& in) { return each.function(in[0]); },
                               {2 * noise(each.name, each.shape(2))}))
        << each.name;
  }
}

TEST_F(OpCases, GiveTheSameInASessionAtAnyBatchAfterSavingAndLoading) {
  const fixtures::Scratch scratch;
  for (const Case& each : op_cases()) {
    SCOPED_TRACE(each.name);
    deploy::save_graph(scratch / "graph", capture(each));
    const deploy::Graph graph = deploy::load_graph(scratch / "graph");
    for_each_setting([&](Layout layout) {
      const Tensor x = each.batch(layout == Layout::RowMajor ? 5 : 1);
      EXPECT_TRUE(matches(deploy::Session(graph, {layout})(x), each.function(x), 2e-5));
    });
  }
}

TEST_F(OpCases, CoverEveryDefinition) {
  std::set<std::string_view> unseen;
  for (const OpDef* def : built_in_ops()) EXPECT_TRUE(unseen.insert(def->name).second) << def->name;
  for (const Case& each : op_cases()) {
    const deploy::Graph graph = capture(each);
    for (const deploy::Node& node : deploy::nodes_of(graph)) unseen.erase(node.op->name);
  }
  EXPECT_THAT(unseen, testing::ElementsAre("embedding"));
}

TEST_F(OpCases, ThatAGraphCannotHoldAreRefused) {
  for (const Case& each : eager_cases()) EXPECT_THROW(capture(each), Error) << each.name;
}

}  // namespace
}  // namespace linnet::test
