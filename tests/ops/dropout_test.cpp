#include <linnet/arithmetic.h>
#include <linnet/dropout.h>
#include <linnet/reduction.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Dropout = OpTest;

TEST_F(Dropout, ZeroesItsShareAndScalesTheRest) {
  const Tensor y = dropout(ones({100, 400}), 0.75);
  EXPECT_NEAR(sum(eq(y, 0)).item<double>(), 30000, 350);  // Four standard deviations.
  EXPECT_EQ(sum(eq(y, 0) + eq(y, 4)).item<int>(), 40000);
  EXPECT_FALSE(matches(slice(y, 0, 0, 1), slice(y, 0, 1, 2)));
  EXPECT_FALSE(matches(dropout(ones({100, 400}), 0.75), y));
}

TEST_F(Dropout, DependsOnTheSeedAlone) {
  const Tensor x = randn({8, 5, 30, 30});
  const RandomState state = random_state();
  const Tensor expected = dropout(x);
  for_each_setting([&](Layout layout) {
    set_random_state(state);
    const Tensor y = dropout(x.contiguous(layout));
    EXPECT_TRUE(matches(y, expected));
    EXPECT_TRUE(y.is_contiguous(layout));
  });
}

TEST_F(Dropout, EdgesAndGradient) {
  const Tensor x = normal({3, 5});
  EXPECT_TRUE(
      all_match({dropout(x, 0), dropout(x, 0.5, false), dropout(x, 1)}, {x, x, zeros({3, 5})}));
  EXPECT_EQ(dropout(ones({0, 3})).shape(), (Shape{0, 3}));
  EXPECT_TRUE(gradients_hold([](auto& in) { return dropout(in[0], 0.3); }, {x}));
  EXPECT_REFUSED(dropout(x, 1.5), "dropout", "1.5");
  EXPECT_REFUSED(dropout(x, kNan, false), "dropout", "nan");
}

}  // namespace
}  // namespace linnet::test
