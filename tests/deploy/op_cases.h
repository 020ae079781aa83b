#pragma once

#include <linnet/linnet.h>

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "tests/support/noise.h"

// The table of cases behind each op's value, gradient, capture and ONNX tests. tests/golden/ops.py
// has the same rows in PyTorch.
namespace linnet::test {

struct Case {
  std::string name;
  Shape sample;  // Without the batch.
  std::function<Tensor(const Tensor&)> function;

  Shape shape(std::int64_t count) const {
    Shape whole = sample;
    whole.insert(whole.begin(), count);
    return whole;
  }
  Tensor batch(std::int64_t count) const { return randn(shape(count)); }
};

/// Those that can run in int8.
inline std::vector<Case> layer_cases(DType dtype = DType::Float32) {
  using T = const Tensor&;
  const auto given = [&](const char* name, const Shape& shape) {
    return (noise(name, shape) / 2).to(dtype);
  };
  const Tensor w = given("w", {6, 4, 3, 2});
  const Tensor b = given("b", {6});
  const Tensor grouped = given("grouped", {6, 2, 3, 3});
  const Tensor deep = given("deep", {4, 1, 5, 5});
  const Tensor square = given("square", {4, 4, 1, 1});
  const Tensor matrix = given("matrix", {6, 8});
  const Tensor spread = given("spread", {6}) + 1;
  const Shape image = {4, 7, 8};
  const auto norm = [=](T x) { return batch_norm(x, spread, b, b / 2, spread); };
  return {{"conv", image,
           [=](T x) {
             return relu6(norm(conv2d(x, w, b, {.stride = {2, 1}, .padding = {2, 0, 1, 3}})));
           }},
          {"grouped", image,
           [=](T x) {
             return hardswish(conv2d(x, grouped, {}, {.padding = 2, .dilation = 2, .groups = 2}));
           }},
          {"depthwise", image,
           [=](T x) { return x + conv2d(x, deep, {}, {.padding = Padding::same(), .groups = 4}); }},
          {"same_with_stride", image,
           [=](T x) { return conv2d(x, w, b, {.stride = 2, .padding = Padding::same()}); }},
          {"curves_after_layers", image,
           [=](T x) {
             return sigmoid(conv2d(
                 leaky_relu(conv2d(silu(conv2d(x, square)), deep, {}, {.padding = 2, .groups = 4}),
                            0.3),
                 w));
           }},
          {"shared_output", image,
           [=](T x) {
             const Tensor y = conv2d(x, w);
             return relu(norm(y) + y);
           }},
          {"norm_after_relu", image, [=](T x) { return norm(relu(conv2d(x, w))); }},
          {"gate", image,
           [=](T x) {
             return x * hardsigmoid(reshape(global_avg_pool(x), {x.size(0), 4, 1, 1}));
           }},
          {"transposed",
           {6, 3, 4},
           [=](T x) {
             return norm(conv_transpose2d(x, slice(w, 1, 0, 3), b,
                                          {.stride = {2, 3},
                                           .padding = {1, 0, 0, 2},
                                           .output_padding = {1, 2},
                                           .dilation = {2, 1},
                                           .groups = 2}));
           }},
          {"conv1d",
           {4, 9},
           [=](T x) {
             return relu(norm(conv1d(x, select(w, 3, 0), b, {.stride = 2, .padding = {1, 2}})));
           }},
          {"flatten_linear",
           {2, 2, 2},
           [=](T x) {
             return relu(norm(linear(reshape(x, {x.size(0), -1}), matrix, b)));
           }},
          {"linear_on_images", image,
           [=](T x) { return matmul(gelu(b * linear(x, matrix)), matrix) * 2 + 1; }},
          {"max_pool", image,
           [=](T x) {
             return max_pool2d(x, 3, {.stride = 2, .padding = {1, 0}, .ceil_mode = true});
           }},
          {"avg_pool", image,
           [=](T x) { return avg_pool2d(x, 3, {.stride = 2, .padding = 1, .ceil_mode = true}); }},
          {"avg_pool_inside", image, [=](T x) {
             return avg_pool2d(
                 x, 3, {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false});
           }}};
}

/// Between them they use every op that a graph can hold, except the embedding.
inline std::vector<Case> op_cases(DType dtype = DType::Float32) {
  using T = const Tensor&;
  const Shape image = {4, 5, 6};
  const Tensor row = noise("row", {6}).to(dtype);
  const Tensor plane = noise("plane", {5, 1}).to(dtype);
  const Tensor channels = noise("channels", {4}).to(dtype);
  const Tensor spreading = noise("spreading", {4, 2, 3, 3}).to(dtype);
  const Tensor scales = noise("scales", {4, 1, 1, 1}).to(dtype);
  const Tensor dilated = noise("dilated", {2, 4, 3, 3}).to(dtype);
  std::vector<Case> cases = {
      {"nothing", image, [=](T x) { return x.contiguous().clone(); }},
      {"arithmetic", image, [=](T x) { return (1 - x * row) / (abs(x) + 2) - plane + -x; }},
      {"assignments", image,
       [=](T x) {
         Tensor y = x * x;
         y += x;
         y *= 3;
         y -= row;
         y /= 2 + x * x;
         return y;
       }},
      {"functions",
       {7},
       [=](T x) { return log(exp(tanh(x)) + sqrt(sigmoid(x))) + pow(x, 2) + pow(2, x); }},
      {"angles", {7}, [=](T x) { return sin(3 * x) + cos(x) * atan(x); }},
      {"rounding", image, [=](T x) { return x * (floor(4 * x) + 2 * round(4 * x) + 9 * sign(x)); }},
      {"activations",
       {3, 7},
       [=](T x) {
         return silu(x) + gelu(x) + gelu(x, GeluApproximation::Tanh) + leaky_relu(x, 0.2) +
                hardswish(x) + softplus(x, 15);
       }},
      {"elu_and_prelu",
       {6, 2, 3},
       [=](T x) { return elu(x, 0.3) + prelu(x, row) + prelu(x * 2, slice(row, 0, 0, 1)); }},
      {"einsum",
       {2, 3, 6},
       [=](T x) {
         return einsum("bhid,bhjd->bjih", x, x * x) +
                unsqueeze(einsum("...hid,d->...ih", x, row), 1);
       }},
      {"unfold",
       {2, 5, 6},
       [=](T x) {
         return unfold(x, {2, 3}, {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}});
       }},
      {"bounds", image,
       [=](T x) { return clamp(x, -0.5) + clamp(x, -1, 1) + maximum(x, row) + minimum(x, x * x); }},
      {"reductions", image,
       [=](T x) {
         return sum(x, {1, -1}) + mean(x, {1, 3}) + max(x, {3, 1}) + min(x, {1, 3}) +
                var(x, {1, 3});
       }},
      {"one_axis", image,
       [=](T x) { return sum(x, 1, true) + logsumexp(50 * x, -1, true) / 50 + cumsum(x, 2); }},
      {"where",
       {3, 4},
       [=](T x) {
         return where(x > 0, x, 0.3 * (exp(x) - 1)) + where(x <= -1, 2, x * x) +
                where(x >= 1, 0.5, -1);
       }},
      {"logic",
       {3, 4},
       [=](T x) {
         const Tensor high = 0.5 < x;
         return x *
                ((high & (x < 1)) + 2 * (high | (floor(x) == -1)) + 4 * (!high ^ (round(x) != 0)) +
                 8 * where(high, x > 1, x < -1) + 16 * isnan(x));
       }},
      {"masked_fill",
       {2, 3, 6},
       [=](T x) {
         return softmax(masked_fill(x, (x < 0) & (arange(6) > 0), -HUGE_VAL), -1) +
                masked_fill(x, row > 0, 3);
       }},
      {"any_and_all",
       {2, 3, 4},
       [=](T x) {
         return x * any(x > 1.5, -1, true) + x * x * unsqueeze(all(floor(x), 1), 1) +
                x * any(x < -1.9, {1, 2}, true);
       }},
      {"remainder",
       {3, 6},
       [=](T x) {
         return (3 * x) % 0.7 + x % row + 5 % (x + 3) + x * ((4 * x).to(DType::Int64) % -3);
       }},
      {"keypoints",
       {3, 4, 5},
       [=](T x) {
         const Tensor maps = flatten(x, 2);
         const Tensor peak = argmax(maps, 2, true);
         return cat({peak % x.size(3), floor(peak / x.size(3)), gather(maps, 2, peak),
                     unsqueeze(argmin(maps, -1), 2)},
                    2);
       }},
      {"index_arithmetic",
       {3, 4, 5},
       [=](T x) {
         const Tensor index = argmax(x, 1, true);
         const Tensor mask = transpose(cat({index == 1, index == 2}, 1), 2, 3);
         return x *
                (clamp(abs(1 - 2 * index), 2, 4) + cumsum(flip(index, {2}), 3) +
                 max(index, 2, true) + pow(index, 2) + unsqueeze(argmax(sum(mask, 2), 1, true), 3) +
                 transpose(max(mask, 1, true), 2, 3));
       }},
      {"std_and_norms",
       {2, 3, 4},
       [=](T x) {
         return linnet::std(x, {1, -1}) + sum(linnet::std(x, 1, {.correction = 0}), -1) +
                norm(x, 2, {1, 3}) + norm(x, 1, {1, 3}) + norm(x, 3, {1, 3}) +
                norm(x + 5, -0.5, {1, 3}) + norm(x, HUGE_VAL, {1, 3}) + norm(floor(x), 0, {1, 3});
       }},
      {"chunks",
       {5, 2, 3},
       [=](T x) {
         const auto parts = chunk(x, 3, 1);
         const auto columns = unbind(x, -1);
         return cat({parts[0] * parts[1] + parts[2], unsqueeze(columns[0] * columns[2], 3) * x}, 1);
       }},
      {"repeat",
       {1, 2, 3},
       [=](T x) {
         return repeat(x, {1, 3, 1, 2}) + repeat(row, {x.size(0), 1, 2, 1});
       }},
      {"roll",
       {2, 3, 4},
       [=](T x) {
         return roll(x, {-1, 6}, {2, -1}) + x * roll(x, 3, 2);
       }},
      {"lerp",
       {3, 6},
       [=](T x) { return lerp(x, row, 0.3) + lerp(row, x * x, 0.8) + lerp(x, x * x, sin(x)); }},
      {"acos", {7}, [=](T x) { return acos(0.9 * sin(x)) + rsqrt(1 + x * x); }},
      {"soft_argmax",
       {2, 3, 6},
       [=](T x) {
         const auto [down, across] = meshgrid(arange(3, x.dtype()), row);
         return sum(
             softmax(x, -1) * down * across + x * meshgrid(row, arange(3, x.dtype()), "xy")[1],
             {2, 3});
       }},
      {"cdist",
       {3, 6},
       [=](T x) { return cdist(x, x) + cdist(x, x * x, 1) + cdist(x, unsqueeze(row, 0), 3); }},
      {"cdist_of_many", {26, 2}, [=](T x) { return cdist(x, slice(x, 1, 0, 2) + 9); }},
      {"cosine_similarity",
       {6, 6},
       [=](T x) {
         return cosine_similarity(x, x * x + 1) + cosine_similarity(x, row, -1) +
                cosine_similarity(row, x, 1);
       }},
      {"scatter_add",
       {3, 4, 5},
       [=](T x) {
         const Tensor bins = (5 * abs(x)).to(DType::Int64) % 3;
         return scatter_add(x, 1, slice(bins, 3, 0, 4), x * x) +
                scatter_add(zeros_like(x), -1, bins, ones({})) * x;
       }},
      {"affine_grid",
       {2, 3},
       [=](T x) {
         return affine_grid(x, {x.size(0), 1, 3, 4}) * affine_grid(x, {x.size(0), 1, 3, 4}, true);
       }},
      {"like_factories",
       {3},
       [=](T x) { return x * full_like(x, 3) + ones_like(x, DType::Int64); }},
      {"softmax", image, [=](T x) { return softmax(x, 1) + log_softmax(x, -1); }},
      {"views", image,
       [=](T x) {
         return expand(unsqueeze(flatten(transpose(slice(x, 3, 1, -1, 2), 1, 3), 2), 1),
                       {x.size(0), 3, -1, -1});
       }},
      {"shuffle", image,
       [=](T x) {
         return reshape(transpose(reshape(x, {-1, 2, 2, 5, 6}), 1, 2), x.shape());
       }},
      {"pixel_shuffle", {8, 2, 3}, [=](T x) { return pixel_shuffle(x, 2); }},
      {"rows_of_samples", image,
       [=](T x) {
         return softmax(reshape(x, {-1, 6}), 1);
       }},
      {"joins", image,
       [=](T x) {
         const auto parts = split(x, 2, 1);
         return cat({stack({parts[1], parts[0]}, 2), unsqueeze(parts[0], 2)}, 2);
       }},
      {"depthwise_one_by_one", image, [=](T x) { return conv2d(x, scales, {}, {.groups = 4}); }},
      {"taps_in_padding", image,
       [=](T x) { return conv2d(x, dilated, {}, {.padding = 5, .dilation = 5}); }},
      {"joined_channels", image,
       [=](T x) {
         const Tensor wide = cat({x, x * x}, 1);
         return cat({silu(wide), slice(wide, 1, 1, 4), slice(wide, 1, 2, 8)}, 1);
       }},
      {"index_select", image,
       [=](T x) {
         return flip(index_select(x, 2, from_vector(Shape{4, 0, 0})), {1, -1});
       }},
      {"pads", image,
       [=](T x) {
         return pad(x, {1, 2, -1, 3}, {.value = 7}) + pad(x, {4, -1, 0, 2}, {PadMode::Reflect}) +
                pad(x, {3, 0, 1, 1}, {PadMode::Replicate});
       }},
      {"layer_norm", image,
       [=](T x) {
         return layer_norm(x, {6}, row, row) + layer_norm(x, {5, 6});
       }},
      {"channel_norms", image,
       [=](T x) {
         return group_norm(x, 2, channels, channels) +
                batch_norm(x, {}, {}, channels, 1 + channels) + normalize(x);
       }},
      {"nearest", image,
       [=](T x) {
         return upsample(upsample(x, {.scale = 2}), {.size = {7, 5}});
       }},
      {"bilinear", image,
       [=](T x) {
         return upsample(upsample(x, {.scale = 1.7, .mode = UpsampleMode::Bilinear}),
                         {.size = {4, 9}, .mode = UpsampleMode::Bilinear, .align_corners = true});
       }},
      {"bicubic", image,
       [=](T x) {
         return upsample(upsample(x, {.scale = 1.5, .mode = UpsampleMode::Bicubic}),
                         {.size = {3, 11}, .mode = UpsampleMode::Bicubic});
       }},
      {"down_and_up", image,
       [=](T x) {
         return x + upsample(max_pool2d(x, 2),
                             {.size = {x.size(2), x.size(3)}, .mode = UpsampleMode::Bilinear});
       }},
      {"adaptive", image,
       [=](T x) {
         return adaptive_avg_pool2d(x, {3, 4}) + adaptive_avg_pool2d(x, 1);
       }},
      {"pools_after_pads", image,
       [=](T x) {
         return max_pool2d(pad(x - 3, {1, 1, 1, 1}), 3) +
                avg_pool2d(pad(x, {1, 1, 1, 1}), 3, {.count_include_pad = false}) +
                max_pool2d(pad(x, {1, 1, 1, 1}, {.value = -HUGE_VAL}), 3);
       }},
      {"output_padding", image,
       [=](T x) {
         return conv_transpose2d(x, spreading, {},
                                 {.padding = 1, .output_padding = 1, .dilation = 2});
       }},
      {"batch_sized_constants",
       {4, 6},
       [=](T x) {
         return cat({expand(row, {x.size(0), 1, 6}), x + zeros(x.shape(), x.dtype())}, 1);
       }},
      {"products", image,
       [=](T x) { return matmul(softmax(matmul(x, transpose(x, 2, 3)), -1), x); }},
      {"attention", image,
       [=](T x) {
         return scaled_dot_product_attention(x, slice(x * x, 2, 0, 4),
                                             slice(slice(x, 2, 1, 5), 3, 0, 3));
       }},
      {"masked_attention",
       {5, 6},
       [=](T x) {
         return scaled_dot_product_attention(
             x, 2 * x, x, {.mask = arange(5) > 0, .is_causal = true, .scale = 0.3});
       }},
      {"biased_attention", {2, 5, 5}, [=](T x) {
         return scaled_dot_product_attention(x, x, x, {.mask = slice(x, 1, 0, 1)});
       }}};
  for (Case& each : layer_cases(dtype)) cases.push_back(std::move(each));
  return cases;
}

/// Those that a graph cannot hold, since they sort, read indices or masks, or mix samples.
inline std::vector<Case> eager_cases() {
  using T = const Tensor&;
  const Shape image = {4, 5, 6};
  return {{"sort", image,
           [=](T x) { return sort(x, 2).values + sort(x, -1, true).values * argsort(x, 1); }},
          {"topk", image,
           [=](T x) {
             return topk(x, 2, 1).values + topk(x, 2, 1, false).values * topk(x, 2, 1).indices;
           }},
          {"gather", image,
           [=](T x) {
             return gather(x, 2,
                           slice(argsort(x, 3), 3, 0, 4) * (slice(argsort(x, 3), 3, 0, 4) < 5));
           }},
          {"scatter", image, [=](T x) { return scatter(x, -1, topk(x, 2).indices, x * x); }},
          {"masks", image,
           [=](T x) {
             return cat({x[(x > 0) & ~(x > 1)], flatten(x[(sum(x, 3) > 2) | (sum(x, 3) < -2)]),
                         flatten(nonzero((x > 1) ^ (x > 1.5)))});
           }},
          {"rows", image,
           [=](T x) {
             return x[-1] * x[from_vector(Shape{1, -2, 1})];
           }},
          {"one_hot", image,
           [=](T x) {
             return x * one_hot(argmax(x, 3), 6) +
                    matmul(x, eye(6, x.dtype())) * linspace(-1, 2, 6, x.dtype());
           }},
          {"kl_div",
           {6},
           [=](T x) {
             return stack({kl_div(log_softmax(x, 1), softmax(x * x, 1) * (x > -1)),
                           kl_div(x, x * x, {.batch_mean = true, .log_target = true})});
           }},
          {"smooth_l1", image,
           [=](T x) {
             return smooth_l1_loss(x, x * x, {Reduction::None, 0.7}) + smooth_l1_loss(x, -x);
           }},
          {"grid_zeros", image, [=](T x) { return grid_sample(x, 1.3 * slice(x, 3, 0, 2), {}); }},
          {"grid_border", image,
           [=](T x) {
             return grid_sample(x, 1.3 * slice(x, 3, 0, 2),
                                {.padding = GridPadding::Border, .align_corners = true});
           }},
          {"grid_reflection", image,
           [=](T x) {
             return grid_sample(x, 1.3 * slice(x, 3, 0, 2), {.padding = GridPadding::Reflection});
           }},
          {"grid_nearest", image, [=](T x) {
             return grid_sample(x, 1.3 * slice(x, 3, 0, 2),
                                {UpsampleMode::Nearest, GridPadding::Reflection, true});
           }}};
}

}  // namespace linnet::test
