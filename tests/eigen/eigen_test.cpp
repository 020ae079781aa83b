#include <gmock/gmock.h>
#include <linnet/arithmetic.h>
#include <linnet/eigen.h>
#include <linnet/matmul.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

namespace linnet {
namespace {

using ::testing::ElementsAre;

template <typename Argument>
constexpr bool kViewable = requires {
  from_eigen(std::declval<Argument>());
};
static_assert(kViewable<Eigen::ArrayXXd&> && kViewable<Eigen::Map<Eigen::MatrixXf>>);
static_assert(!kViewable<Eigen::MatrixXf>, "it would dangle");
static_assert(!kViewable<const Eigen::MatrixXf&>, "a tensor can be written");

TEST(FromEigen, SharesTheMemoryOfMatricesBlocksAndRows) {
  Eigen::MatrixXf matrix{{1, 2, 3}, {4, 5, 6}};
  const Tensor whole = from_eigen(matrix);
  EXPECT_EQ(whole.shape(), (Shape{2, 3}));
  EXPECT_EQ(whole.data<float>(), matrix.data());
  EXPECT_THAT(from_eigen(matrix.rightCols(2)).to_vector<float>(), ElementsAre(2, 3, 5, 6));
  EXPECT_THAT(from_eigen(matrix.transpose()).to_vector<float>(), ElementsAre(1, 4, 2, 5, 3, 6));

  EXPECT_EQ(from_eigen(matrix.row(1)).mul_(10).shape(), Shape{3});
  matrix(0, 0) = -1;
  EXPECT_THAT(whole.to_vector<float>(), ElementsAre(-1, 2, 3, 40, 50, 60));

  Eigen::MatrixXd none(0, 3);
  EXPECT_EQ(from_eigen(none).shape(), (Shape{0, 3}));
}

TEST(FromEigen, GivesALeafThatGetsAGradient) {
  Eigen::Matrix2d weight{{1, 2}, {3, 4}};
  const Tensor leaf = from_eigen(weight).set_requires_grad();
  sum(matmul(from_vector<double>({5, 7}, {1, 2}), leaf)).backward();
  EXPECT_TRUE(to_eigen<double>(leaf.grad()) == (Eigen::Matrix2d{{5, 5}, {7, 7}}));
}

TEST(ToEigen, FollowsAnyStrides) {
  const Tensor tensor = reshape(arange(6, DType::Float32), {2, 3});
  EXPECT_EQ(to_eigen<float>(tensor).data(), tensor.data<float>());
  EXPECT_EQ(to_eigen<float>(transpose(tensor, 0, 1))(2, 1), 5);
  EXPECT_EQ(to_eigen<float>(expand(slice(tensor, 0, 1, 2), {4, 3})).sum(), 48);

  auto odd = to_mutable_eigen<float>(slice(flatten(tensor), 0, 1, 6, 2));
  EXPECT_EQ(odd.cols(), 1);
  odd *= -1;
  EXPECT_THAT(tensor.to_vector<float>(), ElementsAre(0, -1, 2, -3, 4, -5));
}

TEST(ToEigen, CountsOnlyAMutableViewAsAWrite) {
  const Tensor factor = ones({2});
  const Tensor loss = sum(ones({2}).set_requires_grad() * factor);
  to_eigen<float>(factor);
  loss.backward({}, {.retain_graph = true});
  to_mutable_eigen<float>(factor);
  EXPECT_THROW(loss.backward(), Error);
}

TEST(ToEigen, RefusesOtherRanksAndDtypes) {
  EXPECT_THAT(
      [] {
        to_eigen<float>(ones({1, 2, 3}));
      },
      ::testing::ThrowsMessage<Error>(::testing::HasSubstr("to_eigen: the tensor has 3 axes")));
  EXPECT_THROW(to_eigen<double>(ones({2})), Error);
}

}  // namespace
}  // namespace linnet
