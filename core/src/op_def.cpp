#include <linnet/op_def.h>

#include <type_traits>

#include "core/internal/check.h"

namespace linnet {

Settings::Settings(const std::vector<Attribute>& attributes) {
  for (const Attribute& attribute : attributes) {
    std::visit(
        [&]<typename T>(const T& value) {
          using Stored = std::conditional_t<std::is_same_v<T, double>, double, Shape>;
          values[std::string(attribute.name)] = Stored{value};
        },
        attribute.value);
  }
}

const Shape& Settings::list(std::string_view name, std::optional<std::size_t> length) const {
  const auto found = values.find(name);
  const Shape* const list = found == values.end() ? nullptr : std::get_if<Shape>(&found->second);
  if (list == nullptr || list->size() != length.value_or(list->size())) {
    fail("the setting {} is missing or has the wrong length", name);
  }
  return *list;
}

std::int64_t Settings::number(std::string_view name, std::optional<std::int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : list(name, 1)[0];
}

Size2d Settings::pair(std::string_view name, std::optional<Size2d> fallback) const {
  return fallback && !has(name) ? *fallback : Size2d(list(name, 2)[0], list(name, 2)[1]);
}

double Settings::real(std::string_view name, std::optional<double> fallback) const {
  const auto found = values.find(name);
  if (found == values.end() && fallback) return *fallback;
  const double* const real = found == values.end() ? nullptr : std::get_if<double>(&found->second);
  return real != nullptr ? *real : static_cast<double>(number(name));
}

OnnxBuilder::Names OnnxBuilder::inputs() {
  Names names(input_count());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = input(i);
  return names;
}

Tensor apply_op(const OpDef& def, const std::vector<Tensor>& inputs,
                const std::vector<Attribute>& attributes) {
  if (def.forward == nullptr) fail("{}: the op has no forward function", def.name);
  if (def.input_count != OpDef::kAnyCount && def.input_count != std::ssize(inputs)) {
    fail("{}: it has {} inputs, but takes {}", def.name, inputs.size(), def.input_count);
  }
  Op op(def, inputs, attributes);
  const Settings settings(attributes);
  std::vector<Tensor> saved = inputs;
  const Tensor& output = saved.emplace_back(def.forward(inputs, settings));
  if (def.backward == nullptr) return op.finish(output);
  return op.finish(output, saved,
                   [backward = def.backward, settings](const BackwardContext& context) {
                     return backward(context, settings);
                   });
}

}  // namespace linnet
