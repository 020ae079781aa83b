#include <linnet/indexing.h>
#include <linnet/matmul.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Indexing = OpTest;

TEST_F(Indexing, CatAndStackJoinInOrder) {
  const Tensor a = floats({1, 2, 3, 4}, {2, 2});
  const Tensor b = with_gaps(floats({5, 6, 7, 8}, {2, 2}));
  EXPECT_TRUE(matches(cat({a, ones({0, 2}), b}), floats({1, 2, 3, 4, 5, 6, 7, 8}, {4, 2})));
  EXPECT_TRUE(matches(cat({a, b}, -1), floats({1, 2, 5, 6, 3, 4, 7, 8}, {2, 4})));
  EXPECT_TRUE(matches(stack({a, b}, -1), floats({1, 5, 2, 6, 3, 7, 4, 8}, {2, 2, 2})));
  EXPECT_TRUE(matches(stack({ones({}), zeros({})}), floats({1, 0})));
}

TEST_F(Indexing, CatPromotesAndGivesEachGradientItsDtype) {
  const Tensor narrow = ones({2}).set_requires_grad();
  const Tensor joined = cat({arange(1), narrow, normal({1})});
  EXPECT_EQ(joined.dtype(), DType::Float64);
  joined.backward(arange(4, DType::Float64));
  EXPECT_EQ(narrow.grad().dtype(), DType::Float32);
  EXPECT_TRUE(matches(narrow.grad(), floats({1, 2})));
}

TEST_F(Indexing, ResultsKeepTheLayout) {
  for (const Layout layout : {Layout::RowMajor, Layout::ChannelsLast}) {
    const Tensor x = randn({2, 3, 4, 5}).contiguous(layout);
    for (const Tensor& result :
         {cat({ones({2, 1, 4, 5}), slice(x, 1, 0, 2)}, 1), index_select(x, 2, labels({0, 3})),
          pad(x, {1, 2}), pad(x, {1, 2, 1, 0}, {.mode = PadMode::Reflect})}) {
      EXPECT_TRUE(result.is_contiguous(layout));
    }
  }
}

TEST_F(Indexing, IndexSelectIsAProductWithOneHotRows) {
  const Tensor x = small_integers({5, 13, 17, 37});
  for (int axis = 0; axis < 4; ++axis) {
    const Tensor indices = randint(0, x.size(axis), {x.size(axis) + 3});
    const Tensor one_hot = zeros({indices.numel(), x.size(axis)});
    for (std::int64_t k = 0; k < indices.numel(); ++k) {
      select(select(one_hot, 0, k), 0, indices.data<std::int64_t>()[k]).fill_(1);
    }
    const Function by_product = [&](auto& in) {
      return transpose(linear(transpose(in[0], axis, 3), one_hot), axis, 3);
    };
    const Function selected = [&](auto& in) { return index_select(in[0], axis, indices); };
    const Tensor grad = small_integers(by_product({x}).shape());
    const Tensors expected = output_and_gradients(by_product, {x}, grad);
    set_num_threads(3);
    for (const Layout layout : {Layout::RowMajor, Layout::ChannelsLast}) {
      EXPECT_TRUE(all_match(output_and_gradients(selected, {x}, grad, layout), expected));
    }
  }
  EXPECT_TRUE(matches(index_select(arange(4), 0, labels({3, 3, 0})), labels({3, 3, 0})));
}

TEST_F(Indexing, EmbeddingSumsRepeatsAndSkipsThePadding) {
  const Tensor indices = reshape(labels({2, 0, 0, 2}), {2, 2});
  const Function embed = [&](auto& in) { return embedding(indices, in[0], {.padding_idx = -1}); };
  EXPECT_TRUE(all_match(
      output_and_gradients(embed, {floats({1, 2, 3, 4, 5, 6}, {3, 2})},
                           floats({1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2})),
      {floats({5, 6, 1, 2, 1, 2, 5, 6}, {2, 2, 2}), floats({8, 10, 0, 0, 0, 0}, {3, 2})}));
}

TEST_F(Indexing, PadModes) {
  const Tensor x = labels({1, 2, 3, 4});
  EXPECT_TRUE(matches(pad(x, {1, 2}, {.value = 9}), labels({9, 1, 2, 3, 4, 9, 9})));
  EXPECT_TRUE(matches(pad(x, {-1, 1}), labels({2, 3, 4, 0})));
  EXPECT_TRUE(matches(pad(x, {2, -4}), labels({0, 0})));
  EXPECT_TRUE(matches(pad(x, {3, 1}, {PadMode::Reflect}), labels({4, 3, 2, 1, 2, 3, 4, 3})));
  EXPECT_TRUE(matches(pad(x, {-2, 3}, {PadMode::Reflect}), labels({3, 4, 3, 2, 1})));
  EXPECT_TRUE(matches(pad(x, {2, 1}, {PadMode::Replicate}), labels({1, 1, 1, 2, 3, 4, 4})));
  const Tensor square = reshape(x, {2, 2});
  EXPECT_TRUE(matches(pad(square, {1, 0, 0, 1}), floats({0, 1, 2, 0, 3, 4, 0, 0, 0}, {3, 3})));
  EXPECT_TRUE(matches(pad(square, {1, 0, 0, 1}, {PadMode::Reflect}),
                      floats({2, 1, 2, 4, 3, 4, 2, 1, 2}, {3, 3})));
}

TEST_F(Indexing, EmptyTensorsPassBothWays) {
  const Tensor none = arange(0);
  const Function picked = [&](auto& in) { return index_select(in[0], 1, none); };
  const Function embedded = [&](auto& in) { return embedding(none, in[0]); };
  const Function padded = [](auto& in) { return pad(in[0], {1, 1}, {PadMode::Reflect}); };
  EXPECT_TRUE(all_match(output_and_gradients(picked, {ones({2, 3})}, ones({2, 0})),
                        {ones({2, 0}), zeros({2, 3})}));
  EXPECT_TRUE(all_match(output_and_gradients(embedded, {ones({2, 3})}, ones({0, 3})),
                        {ones({0, 3}), zeros({2, 3})}));
  EXPECT_TRUE(all_match(output_and_gradients(padded, {ones({0, 3})}, ones({0, 5})),
                        {ones({0, 5}), ones({0, 3})}));
  EXPECT_TRUE(matches(pad(ones({2, 0}), {1, 0}), zeros({2, 1})));
}

TEST_F(Indexing, GradientsHold) {
  const Tensor x = with_gaps(normal({2, 3, 4}));
  const Tensor y = normal({2, 3, 4}).contiguous(Layout::ChannelsLast);
  const Tensor indices = labels({2, 0, 2, 2});
  EXPECT_TRUE(gradients_hold([](auto& in) { return cat({in[0], in[1], in[0]}, 1); }, {x, y}));
  EXPECT_TRUE(gradients_hold([](auto& in) { return stack(in, 2); }, {x, y}));
  EXPECT_TRUE(gradients_hold([&](auto& in) { return index_select(in[0], -2, indices); }, {x}));
  EXPECT_TRUE(gradients_hold([&](auto& in) { return embedding(indices, in[0]); },
                             {transpose(normal({2, 3}), 0, 1)}));
  for (const PadMode mode : {PadMode::Constant, PadMode::Reflect, PadMode::Replicate}) {
    for (const Shape& amounts : {Shape{}, {3, 1, 0, 2}, {-1, 2, 1, -2}}) {
      for (const Tensor& input : {x, y}) {
        EXPECT_TRUE(gradients_hold([&](auto& in) { return pad(in[0], amounts, {mode}); }, {input}));
      }
    }
  }
}

TEST_F(Indexing, RefusesBadArguments) {
  const Tensor x = ones({2, 3});
  EXPECT_REFUSED(cat({}), "cat", "no inputs");
  EXPECT_REFUSED(cat({x, ones({2, 4})}), "cat", "[2, 3]", "[2, 4]", "axis 0");
  EXPECT_REFUSED(cat({x, ones({2})}, 1), "cat", "[2, 3]", "[2]");
  EXPECT_REFUSED(stack({x, ones({1, 3})}), "stack", "[2, 3]", "[1, 3]");
  EXPECT_REFUSED(index_select(x, 1, labels({0, 3})), "index_select", "index 3", "[2, 3]");
  EXPECT_REFUSED(index_select(x, 1, ones({2})), "index_select", "float32");
  EXPECT_REFUSED(index_select(x, 1, x.to(DType::Int64)), "index_select", "one axis");
  EXPECT_REFUSED(embedding(labels({-1}), x), "embedding", "index -1");
  EXPECT_REFUSED(embedding(labels({0}), x, {.padding_idx = 2}), "embedding", "padding_idx 2");
  EXPECT_REFUSED(pad(x, {1, 1, 1}), "pad", "[1, 1, 1]");
  EXPECT_REFUSED(pad(x, {-2, -2}), "pad", "[-2, -2]");
  EXPECT_REFUSED(pad(x, {INT64_MAX, INT64_MAX}), "pad", "too large");
  EXPECT_REFUSED(pad(x, {0, 3}, {PadMode::Reflect}), "pad", "at most 2");
  EXPECT_REFUSED(pad(ones({0}), {0, 1}, {PadMode::Replicate}), "pad", "at most 0");
  EXPECT_REFUSED(pad(x, {1, 1}, {PadMode::Reflect, 5}), "pad", "value is 5");
}

/// How many of the ways to write in place compile, for a target of this type.
template <typename Target>
constexpr int writes_that_compile() {
  const auto count = [](auto... compiles) { return (int{compiles} + ...); };
  return count(
      requires { std::declval<Target>() += 1; }, requires { std::declval<Target>() -= Tensor(); },
      requires { std::declval<Target>() *= 0; }, requires { std::declval<Target>() /= 2.0; },
      requires { std::declval<Target>() = Tensor(); }, requires { std::declval<Target>().zero_(); },
      requires { std::declval<Target>().fill_(1); }, requires { std::declval<Target>().mul_(2); },
      requires { std::declval<Target>().add_(Tensor()); },
      requires { std::declval<Target>().copy_(Tensor()); });
}

TEST(Selection, CannotBeWrittenToUntilItHasAName) {
  const Tensor x = ones({4});
  using Picked = decltype(x[x > 0]);
  EXPECT_EQ(writes_that_compile<Picked>(), 0);
  EXPECT_EQ(writes_that_compile<Picked&>(), 10);

  auto copy = x[arange(2)];
  copy *= 3;
  copy = copy + 1;
  EXPECT_EQ(copy.to_vector<float>(), (std::vector<float>{4, 4}));
  x[0] += 1;
  EXPECT_EQ((x.numel() > 0 ? x[x > 0] : x).to_vector<float>(), (std::vector<float>{2, 1, 1, 1}));
}

}  // namespace
}  // namespace linnet::test
