#include "vision/image/internal/collate.h"

#include <algorithm>
#include <typeinfo>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "core/internal/parallel.h"
#include "vision/image/internal/input.h"

namespace linnet::data {
namespace {

template <typename T>
void copy_parts(const std::vector<const FieldTensor*>& parts, const Tensor& batch) {
  const std::int64_t stride = batch.numel() / std::ssize(parts);
  if (stride == 0) return;
  T* const out = batch.mutable_data<T>();
  parallel_for(std::ssize(parts), ceil_div(kElementGrain, stride), [&](Range range) {
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      const Tensor& part = parts[i]->tensor;
      if (const std::optional<std::int64_t>& label = parts[i]->label) {
        out[i] = static_cast<T>(*label);
        continue;
      }
      T* const end = std::copy_n(part.data<T>(), part.numel(), out + i * stride);
      std::fill(end, out + (i + 1) * stride, T{});
    }
  });
}

FieldTensor tensor_of(const std::string& name, const Field& field,
                      const Preprocessing& preprocessing) {
  if (typeid(field) == typeid(Label)) {
    static std::int64_t zero = 0;
    static const Tensor scalar = from_memory(&zero, {}, DType::Int64);
    return {.name = name, .tensor = scalar, .label = static_cast<const Label&>(field).index};
  }
  if (typeid(field) == typeid(Values)) return {name, static_cast<const Values&>(field).values()};
  if (const auto* const picture = dynamic_cast<const Picture*>(&field))
    return {name, normalised_input(name, picture->image, preprocessing), true};
  const Tensor tensor = field.tensor();
  if (!tensor.defined()) fail("the field '{}' gives no tensor", name);
  return {name, tensor.is_contiguous() ? tensor : tensor.detach().contiguous()};
}

std::string describe_fields(const std::vector<FieldTensor>& fields) {
  std::string text;
  for (const FieldTensor& each : fields) {
    text += fmt::format("{}'{}' {} {}", text.empty() ? "" : ", ", each.name, each.tensor.dtype(),
                        each.tensor.shape());
  }
  return text.empty() ? "no field" : text;
}

}  // namespace

std::vector<FieldTensor> tensors_of(const Fields& fields, const Preprocessing& preprocessing) {
  std::vector<FieldTensor> tensors;
  tensors.reserve(fields.size());
  for (const NamedField& each : fields) {
    tensors.push_back(tensor_of(each.name(), each.field(), preprocessing));
  }
  return tensors;
}

void check_alike(const std::vector<FieldTensor>& fields, const std::vector<FieldTensor>& first) {
  const auto are_alike = [](const FieldTensor& a, const FieldTensor& b) {
    const Shape &one = a.tensor.shape(), &other = b.tensor.shape();
    return a.name == b.name && a.is_picture == b.is_picture &&
           a.tensor.dtype() == b.tensor.dtype() && one.size() == other.size() &&
           (one.empty() || std::equal(one.begin() + 1, one.end(), other.begin() + 1));
  };
  if (std::ranges::equal(fields, first, are_alike)) return;
  fail("one sample has {}, but another has {}. Only a first dimension may differ",
       describe_fields(fields), describe_fields(first));
}

Tensor collate(const std::vector<const FieldTensor*>& parts, std::int64_t least_rows) {
  const FieldTensor& first = *parts[0];
  Shape shape = first.tensor.shape();
  if (first.is_picture) {
    shape.erase(shape.begin());
  } else if (!shape.empty()) {
    shape[0] = least_rows;
    for (const FieldTensor* part : parts) shape[0] = std::max(shape[0], part->tensor.size(0));
  }
  shape.insert(shape.begin(), std::ssize(parts));
  const DType dtype = first.tensor.dtype();
  Tensor batch = empty(shape, dtype, first.is_picture ? Layout::ChannelsLast : Layout::RowMajor);
  with_element(dtype, [&]<typename T>() { copy_parts<T>(parts, batch); });
  return batch;
}

Tensor without_rows(const Tensor& batch) {
  Shape shape = batch.shape();
  shape[0] = 0;
  return empty(shape, batch.dtype(),
               batch.is_contiguous() ? Layout::RowMajor : Layout::ChannelsLast);
}

}  // namespace linnet::data
