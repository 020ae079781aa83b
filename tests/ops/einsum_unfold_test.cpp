#include <linnet/arithmetic.h>
#include <linnet/einsum.h>
#include <linnet/matmul.h>
#include <linnet/reduction.h>
#include <linnet/unfold.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Einsum = OpTest;

TEST_F(Einsum, GivesTheSumsThatItSpells) {
  const Tensor a = small_integers({2, 3});
  const Tensor b = small_integers({3, 4});
  const Tensor c = small_integers({5, 2, 4, 3});
  EXPECT_TRUE(matches(einsum("ij,jk", a, b), matmul(a, b)));
  EXPECT_TRUE(matches(einsum("kj,ji", a, b), transpose(matmul(a, b), 0, 1)));
  EXPECT_TRUE(matches(einsum("i j -> j", a), sum(a, 0)));
  EXPECT_TRUE(matches(einsum("ij,ij->", {a, a}), sum(a * a)));
  EXPECT_TRUE(matches(einsum("i,j->ij", a[0], b[0]), unsqueeze(a[0], 1) * b[0]));
  EXPECT_TRUE(matches(einsum("ij,kl->il", a, b), sum(a, 1, true) * sum(b, 0)));
  EXPECT_TRUE(matches(einsum("ij,ij->ij", a, slice(a, 0, 0, 1)), a * a[0]));
  EXPECT_TRUE(matches(einsum("ij,jk,...kl", a, b, c), matmul(matmul(a, b), c)));
  EXPECT_TRUE(
      matches(einsum("...kj,...j->k...", c, a), permute(sum(c * unsqueeze(a, 1), -1), {2, 0, 1})));
}

TEST_F(Einsum, RefusesEquationsThatDoNotFit) {
  const Tensor a = ones({2, 3});
  EXPECT_REFUSED(einsum("ij,jk", a), "einsum", "1 operands");
  EXPECT_REFUSED(einsum("ij,jk", a, a), "einsum", "operand 1 is [2, 3]");
  EXPECT_REFUSED(einsum("ijk...", a), "einsum", "operand 0");
  EXPECT_REFUSED(einsum("ii", eye(2)), "einsum", "distinct letters");
  EXPECT_REFUSED(einsum("i..j", a), "einsum", "distinct letters");
  EXPECT_REFUSED(einsum("ij->k", a), "einsum", "has k");
}

TEST(Unfold, RefusesWindowsThatDoNotFit) {
  const Tensor image = ones({1, 2, 5, 5});
  EXPECT_EQ(unfold(image, 3, {.dilation = 2}).shape(), (Shape{1, 18, 1}));
  EXPECT_REFUSED(unfold(image, 2, {.dilation = 5}), "unfold", "does not fit");
  EXPECT_REFUSED(unfold(image, 2, {.stride = 0}), "unfold", "at least 1");
  EXPECT_REFUSED(unfold(image[0], 2), "unfold", "[2, 5, 5]");
}

}  // namespace
}  // namespace linnet::test
