#include <linnet/einsum.h>
#include <linnet/matmul.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>
#include <map>
#include <string>

#include "core/internal/check.h"

namespace linnet {
namespace {

/// A tensor with one character for each axis. The axes of an ellipsis have the codes 1, 2 and so
/// on, counting from the last, so that they line up as in broadcasting.
struct LabelledTensor {
  Tensor tensor;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int axis(char label) const { return static_cast<int>(labels.find(label)); }

  /// Returns the sizes of these axes.
  Shape sizes(const std::string& of) const {
    Shape shape;
    for (const char label : of) shape.push_back(tensor.size(axis(label)));
    return shape;
  }

  /// Sums over every axis that `kept` does not name.
  void keep_only(const std::string& kept) {
    const auto is_dropped = [&](char label) { return kept.find(label) == std::string::npos; };
    std::vector<int> axes;
    for (const char label : labels) {
      if (is_dropped(label)) axes.push_back(axis(label));
    }
    if (!axes.empty()) tensor = sum(tensor, axes);
    std::erase_if(labels, is_dropped);
  }

  Tensor in_order(const std::string& order) const {
    std::vector<int> axes;
    for (const char label : order) axes.push_back(axis(label));
    return order == labels ? tensor : permute(tensor, axes);
  }

  /// Returns [batch..., rows, columns], where the last two each merge several axes.
  Tensor as_matrices(const std::string& batch, const std::string& rows,
                     const std::string& columns) const {
    Shape shape = sizes(batch);
    for (const std::string& merged : {rows, columns}) {
      shape.push_back(1);
      for (const std::int64_t size : sizes(merged)) shape.back() *= size;
    }
    return reshape(in_order(batch + rows + columns), shape);
  }
};

constexpr int kMostEllipsisAxes = 31;

bool is_einsum_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Checks one term of an equation, and gives its ellipsis, if it has one, this many axes.
std::string einsum_labels(const std::string& term, int ellipsis_axes) {
  std::string labels = term;
  const std::size_t dots = labels.find("...");
  if (dots != std::string::npos) labels.erase(dots, 3);
  for (const char label : labels) {
    if (!is_einsum_letter(label) || std::ranges::count(labels, label) > 1) {
      fail("einsum: the term \"{}\" must have distinct letters, and at most one \"...\"", term);
    }
  }
  for (int i = 1; dots != std::string::npos && i <= std::min(ellipsis_axes, kMostEllipsisAxes);
       ++i) {
    labels.insert(dots, 1, static_cast<char>(i));
  }
  return labels;
}

/// Labels the operands by the terms of `inputs`, and broadcasts the axes that share a label.
std::vector<LabelledTensor> label_operands(const std::string& inputs,
                                           const std::vector<Tensor>& operands) {
  if (std::ranges::count(inputs, ',') + 1 != std::ssize(operands)) {
    fail("einsum: \"{}\" must have one term for each of the {} operands", inputs, operands.size());
  }
  std::vector<LabelledTensor> labelled;
  std::map<char, std::int64_t> sizes;
  std::size_t begin = 0;
  for (const Tensor& operand : operands) {
    check_floating("einsum", "an operand", operand);
    const std::string term = inputs.substr(begin, inputs.find(',', begin) - begin);
    begin += term.size() + 1;
    const std::string labels =
        einsum_labels(term, operand.dim() + 3 - static_cast<int>(term.size()));
    bool fits = std::ssize(labels) == operand.dim();
    for (int axis = 0; fits && axis < operand.dim(); ++axis) {
      std::int64_t& size = sizes.try_emplace(labels[axis], 1).first->second;
      if (size == 1) size = operand.size(axis);
      fits = operand.size(axis) == size || operand.size(axis) == 1;
    }
    if (!fits) {
      fail("einsum: operand {} is {}, which does not fit its term \"{}\" in \"{}\"",
           labelled.size(), operand.shape(), term, inputs);
    }
    labelled.push_back({operand, labels});
  }
  for (auto& [tensor, labels] : labelled) {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes.at(label));
    if (shape != tensor.shape()) tensor = expand(tensor, shape);
  }
  return labelled;
}

/// Multiplies two tensors with one batched matrix product, and sums over all but the `kept` axes.
LabelledTensor contract(LabelledTensor left, LabelledTensor right, const std::string& kept) {
  left.keep_only(kept + right.labels);
  right.keep_only(kept + left.labels);
  std::string batch;
  std::string rows;
  std::string depth;
  std::string columns;
  for (const char label : left.labels) {
    const bool is_kept = kept.find(label) != std::string::npos;
    (!right.has(label) ? rows : is_kept ? batch : depth) += label;
  }
  Shape shape = left.sizes(batch + rows);
  for (const char label : right.labels) {
    if (left.has(label)) continue;
    columns += label;
    shape.push_back(right.tensor.size(right.axis(label)));
  }
  const Tensor product =
      matmul(left.as_matrices(batch, rows, depth), right.as_matrices(batch, depth, columns));
  return {reshape(product, shape), batch + rows + columns};
}

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::vector<LabelledTensor> inputs = label_operands(text.substr(0, arrow), operands);

  std::string all;
  for (const LabelledTensor& input : inputs) all += input.labels;
  int ellipsis_axes = 0;
  std::string single;
  for (const char label : all) {
    if (!is_einsum_letter(label)) {
      ellipsis_axes = std::max<int>(ellipsis_axes, static_cast<unsigned char>(label));
    } else if (std::ranges::count(all, label) == 1) {
      single += label;
    }
  }
  std::ranges::sort(single);
  const std::string output = einsum_labels(
      arrow == std::string::npos ? "..." + single : text.substr(arrow + 2), ellipsis_axes);
  if (const std::size_t at = output.find_first_not_of(all); at != std::string::npos) {
    fail("einsum: the output of \"{}\" has {}, which no operand has", equation, output[at]);
  }

  LabelledTensor result = inputs[0];
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    std::string kept = output;
    for (std::size_t later = i + 1; later < inputs.size(); ++later) kept += inputs[later].labels;
    result = contract(result, inputs[i], kept);
  }
  result.keep_only(output);
  return result.in_order(output);
}

}  // namespace linnet
