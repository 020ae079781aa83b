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
                            [](auto& in) { return slice(in[0], -1, 1, 4, 2); }};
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
}

}  // namespace
}  // namespace linnet::test
