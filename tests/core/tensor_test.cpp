#include <gmock/gmock.h>
#include <linnet/autograd.h>
#include <linnet/tensor.h>

#include <cmath>
#include <sstream>

#include "core/internal/tensor_impl.h"

namespace linnet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Tensor counting(const Shape& shape) {
  const Tensor tensor = empty(shape);
  return strided_view(arange(tensor.numel(), DType::Float32), shape, tensor.strides());
}

TEST(Tensor, ChannelsLastKeepsLogicalOrder) {
  const Tensor rows = counting({1, 2, 1, 3});
  const Tensor last = rows.contiguous(Layout::ChannelsLast);
  EXPECT_THAT(std::vector(last.data<float>(), last.data<float>() + 6),
              ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_EQ(last.to_vector<float>(), rows.to_vector<float>());
  EXPECT_TRUE(last.clone().is_contiguous(Layout::ChannelsLast));
  EXPECT_TRUE(rows.contiguous().is_same(rows));
}

TEST(Tensor, LargeStridedCopyVisitsEveryElement) {
  const Tensor rows = counting({7, 13, 29, 31});
  EXPECT_EQ(rows.contiguous(Layout::ChannelsLast).to_vector<float>(), rows.to_vector<float>());
}

TEST(Tensor, ConvertsBetweenDtypes) {
  const Tensor values = from_vector<double>({-1.7, 0, 2.9, 257});
  EXPECT_THAT(values.to_vector<std::int64_t>(), ElementsAre(-1, 0, 2, 257));
  EXPECT_THAT(values.to_vector<std::uint8_t>(), ElementsAre(255, 0, 2, 1));
  EXPECT_THAT(values.to_vector<bool>(), ElementsAre(true, false, true, true));
  EXPECT_EQ(full({}, NAN).to(DType::Int64).item<std::int64_t>(), INT64_MIN);
  EXPECT_EQ(from_vector<std::int64_t>({INT64_MAX}).item<std::int64_t>(), INT64_MAX);
  EXPECT_TRUE(full({1}, 0.5).item<bool>());
}

TEST(Tensor, InPlaceOpsBroadcast) {
  const Tensor tensor = ones({2, 2});
  tensor.add_(from_vector<float>({1, 2}), 2).mul_(10);
  EXPECT_THAT(tensor.to_vector<float>(), ElementsAre(30, 50, 30, 50));
  EXPECT_THAT(arange(2).add_(ones({}, DType::Int64), -3).to_vector<std::int64_t>(),
              ElementsAre(-3, -2));
}

TEST(Tensor, CopiesFromAnOverlappingView) {
  const Tensor square = counting({2, 2});
  square.copy_(strided_view(square, {2, 2}, {1, 2}));
  EXPECT_THAT(square.to_vector<float>(), ElementsAre(0, 2, 1, 3));
}

TEST(Tensor, ViewsExternalMemory) {
  std::vector<float> memory = {0, 1, 2, 3, 4, 5};
  from_memory(memory.data(), {2, 2}, DType::Float32, {3, 1}).fill_(9);
  EXPECT_THAT(memory, ElementsAre(9, 9, 2, 9, 9, 5));
}

TEST(Tensor, Prints) {
  std::ostringstream text;
  text << counting({2, 2}) << ';' << arange(2000) << ';' << Tensor();
  EXPECT_EQ(text.str(),
            "[[0, 1],\n [2, 3]] float32 [2, 2];[0, 1, 2, ..., 1997, 1998, 1999] int64 [2000];none");
}

TEST(Tensor, ErrorsNameTheCause) {
  const auto throws = [](const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([] { empty({2, -1}); }, throws("[2, -1] has a negative size"));
  EXPECT_THAT([] { empty({1 << 30, 1 << 30, 1 << 30}); }, throws("more than 2^48"));
  EXPECT_THAT([] { from_vector<float>({1, 2, 3}, {2, 2}); }, throws("3 values came"));
  EXPECT_THAT([] { ones({2}).item<float>(); }, throws("has 2 elements"));
  EXPECT_THAT([] { ones({2}).data<double>(); }, throws("is float32"));
  EXPECT_THAT([] { ones({2}).copy_(ones({3})); }, throws("[3] does not broadcast to [2]"));
  EXPECT_THAT([] { strided_view(ones({1}), {4}, {0}).fill_(1); }, throws("share memory"));
  EXPECT_THAT([] { arange(2).add_(ones({2})); }, throws("to a tensor of int64"));
  EXPECT_THAT([] { Tensor().shape(); }, throws("empty Tensor"));
}

}  // namespace
}  // namespace linnet
