// Small versions of three networks, ported as a user would, against torchvision's outputs,
// gradients and state in training mode. golden/ported.py builds the originals.
#include "tests/nn/ported/maxvit.h"
#include "tests/nn/ported/raft.h"
#include "tests/nn/ported/vit.h"
#include "tests/nn/seeded.h"

namespace linnet::test {
namespace {

void expect_torchvisions(const std::string& name, nn::Module&& model, const Shape& shape,
                         int inputs = 1) {
  seed_state(model);
  Tensors images;
  for (int i = 0; i < inputs; ++i) {
    images.push_back(noise(fmt::format("images.{}", i), shape).set_requires_grad());
  }
  expect_golden("ported", name, record_step(model, model(images), images));
}

TEST(Ported, VisionTransformer) {
  expect_torchvisions("vit",
                      ported::VisionTransformer({.image_size = 12,
                                                 .patch_size = 4,
                                                 .layers = 2,
                                                 .heads = 3,
                                                 .width = 12,
                                                 .mlp_width = 20,
                                                 .classes = 5}),
                      {2, 3, 12, 12});
}

TEST(Ported, MaxVit) {
  expect_torchvisions("maxvit",
                      ported::MaxVit({.stem_channels = 4,
                                      .channels = {8, 12},
                                      .layers = {2, 1},
                                      .head_dim = 4,
                                      .partition = 3,
                                      .stochastic_depth = 0,
                                      .classes = 5}),
                      {2, 3, 48, 48});
}

TEST(Ported, Raft) {
  expect_torchvisions("raft", ported::Raft({.unit = 2, .levels = 2, .radius = 1, .updates = 3}),
                      {2, 3, 32, 48}, /*inputs=*/2);
}

}  // namespace
}  // namespace linnet::test
