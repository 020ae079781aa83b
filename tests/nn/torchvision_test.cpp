// Weights under torchvision's names, against torchvision's logits. golden/torchvision_names.py
// stores those, with the names and shapes.
#include <linnet/autograd.h>
#include <linnet/models.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "tests/nn/checks.h"
#include "tests/nn/seeded.h"
#include "tests/nn/tested_models.h"

namespace linnet::test {
namespace {

nn::Metadata torchvision_names() {
  return nn::load_metadata(LINNET_TEST_GOLDEN "/torchvision_names.safetensors");
}

nn::TensorMap torchvision_state(const std::string& model, const std::string& prefix = "") {
  nn::TensorMap state;
  std::istringstream entries(torchvision_names().at(model));
  for (std::string entry; std::getline(entries, entry, ';');) {
    std::istringstream words(entry);
    std::string name;
    words >> name;
    const Shape shape(std::istream_iterator<std::int64_t>(words), {});
    state[prefix + name] = shape.empty() ? zeros({}, DType::Int64) : start_value(name, shape);
  }
  return state;
}

TEST(Torchvision, WeightsGiveTheirLogits) {
  const NoGrad no_grad;
  const nn::Metadata stored = torchvision_names();
  int count = 0;
  for (const std::string& name : tested_models()) {
    if (!stored.contains(name)) continue;
    const nn::TensorMap weights = torchvision_state(name, count++ % 2 == 0 ? "" : "module.");
    const auto model = nn::create_model(name, nn::infer_model_options(name, weights));
    model->to(DType::Float64);
    EXPECT_TRUE(nn::load_pretrained(*model, weights)) << name;
    model->eval();
    expect_golden("torchvision_names", name,
                  {{"logits", (*model)(noise("images", {2, 3, 45, 40}))}});
  }
  EXPECT_GE(count, 3);
}

TEST(Torchvision, WeightsFitABackboneOtherClassesAndGreyImages) {
  const std::string name = "mobilenetv3_small_100";
  const nn::TensorMap weights = torchvision_state(name);
  for (const std::int64_t classes : {0, 3}) {
    const auto model = nn::create_model(name, {.classes = classes, .in_channels = 1});
    EXPECT_FALSE(nn::load_pretrained(*model, weights));
    EXPECT_TRUE(
        matches(model->state().at("conv_head.bias"), weights.at("classifier.0.bias"), 1e-6));
  }
  EXPECT_TRUE(matches(weights.at("features.0.1.running_var"),
                      start_value("features.0.1.running_var", {16})));
}

TEST(Torchvision, FeaturesAloneFitABackbone) {
  nn::TensorMap weights = torchvision_state("mobilenetv2_100");
  std::erase_if(weights, [](const auto& entry) { return entry.first.starts_with("classifier"); });
  EXPECT_EQ(nn::infer_model_options("mobilenetv2_100", weights).classes, 0);
  const auto backbone = nn::create_backbone("mobilenetv2_100");
  nn::load_pretrained(*backbone, weights);
  EXPECT_TRUE(matches(backbone->state().at("bn2.bias"), weights.at("features.18.1.bias"), 1e-6));
}

TEST(Torchvision, WeightsOfAnotherNetworkGetAShortError) {
  const nn::TensorMap weights = torchvision_state("mobilenetv3_small_100");
  const auto model = nn::create_model("mobilenetv2_050");
  EXPECT_REFUSED(nn::load_pretrained(*model, weights), "load_pretrained", "torchvision's names",
                 "another network");
  const std::string error = nn::error_of([&] { model->load_state(weights); });
  EXPECT_THAT(error, testing::AllOf(testing::HasSubstr("314 missing: blocks.0.0.bn1.bias, "),
                                    testing::HasSubstr(" and 309 more\n")));
  EXPECT_LT(error.size(), 500);
}

}  // namespace
}  // namespace linnet::test
