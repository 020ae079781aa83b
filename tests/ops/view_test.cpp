#include <linnet/view.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Views = OpTest;

TEST_F(Views, ReshapeKeepsRowMajorOrderForAnyStrides) {
  const Tensor base = randn({2, 3, 4, 1});
  for (const Tensor& x : {base, permute(base, {2, 0, 1, 3}), permute(base, {1, 3, 2, 0}),
                          with_gaps(base), expand(randn({3, 1}), {2, 3, 4})}) {
    for (const Shape& shape :
         {Shape{24}, {6, 4}, {4, 6}, {2, 12}, {1, 2, 2, 1, 6}, {3, 2, 2, 2}, {8, 3}}) {
      EXPECT_TRUE(matches(reshape(x, shape), from_vector(x.to_vector<float>(), shape)));
    }
  }
  EXPECT_EQ(reshape(base, {-1, 2}).shape(), (Shape{12, 2}));
  EXPECT_EQ(flatten(ones({0, 3, 4}), 1).shape(), (Shape{0, 12}));
  EXPECT_EQ(flatten(ones({})).shape(), Shape{1});
}

TEST_F(Views, ShareTheirMemory) {
  const Tensor x = zeros({2, 3, 4, 5}).contiguous(Layout::ChannelsLast);
  for (const Tensor& view :
       {flatten(x, 2), transpose(x, 0, -1), slice(x, 1, 0, 2), expand(x, {7, -1, 3, 4, 5})}) {
    EXPECT_EQ(view.data<float>(), x.data<float>());
  }
}

TEST_F(Views, SliceFollowsPython) {
  const Tensor x = arange(6);
  EXPECT_TRUE(matches(slice(x, 0, 1, 100, 2), labels({1, 3, 5})));
  EXPECT_TRUE(matches(slice(x, 0, -3, -1), labels({3, 4})));
  EXPECT_TRUE(matches(slice(x, 0, INT64_MIN, INT64_MAX, INT64_MAX), labels({0})));
  EXPECT_EQ(slice(x, 0, 4, 2).numel(), 0);
}

TEST_F(Views, SqueezeAndUnsqueeze) {
  const Tensor x = with_gaps(randn({1, 3, 1, 2}));
  EXPECT_TRUE(matches(squeeze(x), reshape(x, {3, 2})));
  EXPECT_TRUE(matches(squeeze(x, -2), reshape(x, {1, 3, 2})));
  EXPECT_TRUE(matches(squeeze(x, 1), x));
  EXPECT_TRUE(matches(unsqueeze(x, -1), reshape(x, {1, 3, 1, 2, 1})));
  EXPECT_EQ(squeeze(unsqueeze(x, 2)).data<float>(), x.data<float>());
  EXPECT_EQ(squeeze(ones({}), 0).shape(), Shape{});
}

TEST_F(Views, SelectAndSplit) {
  const Tensor x = reshape(arange(6), {2, 3});
  EXPECT_TRUE(matches(select(x, 1, -1), labels({2, 5})));
  EXPECT_EQ(select(select(x, 0, 1), 0, 1).item<int>(), 4);
  EXPECT_TRUE(all_match(split(arange(5), 2), {labels({0, 1}), labels({2, 3}), labels({4})}));
  EXPECT_TRUE(all_match(split(x, {1, 0, 2}, -1),
                        {floats({0, 3}, {2, 1}), ones({2, 0}), floats({1, 2, 4, 5}, {2, 2})}));
  EXPECT_TRUE(all_match(split(ones({0, 2}), 3), {ones({0, 2})}));
}

TEST_F(Views, GradientsHold) {
  const Function views[] = {[](auto& in) {
                              return reshape(in[0], {4, -1});
                            },
                            [](auto& in) { return flatten(transpose(in[0], 0, 2), 1); },
                            [](auto& in) {
                              return permute(in[0], {1, -1, 0, 2});
                            },
                            [](auto& in) {
                              return expand(in[0], {2, 2, 3, 3, 4});
                            },
                            [](auto& in) { return slice(in[0], -1, 1, 4, 2); },
                            [](auto& in) { return select(in[0], 2, -2); },
                            [](auto& in) { return unsqueeze(squeeze(in[0]), 2); },
                            [](auto& in) { return split(in[0], 3, -1)[1]; }};
  for (const Function& view : views) {
    EXPECT_TRUE(gradients_hold(view, {normal({2, 1, 3, 4})}));
    EXPECT_TRUE(gradients_hold(view, {with_gaps(normal({2, 1, 3, 4}))}));
  }
}

TEST_F(Views, RefuseBadArguments) {
  const Tensor x = ones({2, 3});
  EXPECT_REFUSED(reshape(x, {4, -1}), "reshape", "[2, 3]", "[4, -1]");
  EXPECT_REFUSED(reshape(x, {-1, -1}), "reshape", "[-1, -1]");
  EXPECT_REFUSED(reshape(x, {0, -1}), "reshape", "[0, -1]");
  EXPECT_REFUSED(reshape(x, {INT64_MAX, INT64_MAX, 6}), "reshape", "[2, 3]");
  EXPECT_REFUSED(flatten(x, 1, 0), "flatten", "first_axis 1");
  EXPECT_REFUSED(permute(x, {0, 0}), "permute", "[0, 0]");
  EXPECT_REFUSED(transpose(x, 0, 2), "transpose", "axis 2");
  EXPECT_REFUSED(expand(x, {4, 3}), "expand", "[2, 3]", "[4, 3]");
  EXPECT_REFUSED(slice(x, 0, 0, 1, 0), "slice", "step is 0");
  EXPECT_REFUSED(select(x, 1, -4), "select", "index -4", "[2, 3]");
  EXPECT_REFUSED(squeeze(x, 2), "squeeze", "axis 2");
  EXPECT_REFUSED(unsqueeze(x, 3), "unsqueeze", "axis 3");
  EXPECT_REFUSED(split(x, 0), "split", "size is 0");
  EXPECT_REFUSED(split(x, {1, 1}, 1), "split", "[1, 1]", "[2, 3]");
  EXPECT_REFUSED(split(x, {4, -1}, 1), "split", "[4, -1]");
}

}  // namespace
}  // namespace linnet::test
