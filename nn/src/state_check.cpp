#include "nn/internal/state_check.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "core/internal/check.h"

namespace linnet::nn {
namespace {

bool is_convertible(DType from, DType to) {
  return from == to || (is_floating(from) && is_floating(to));
}

std::string problem_list(std::string_view kind, const std::vector<std::string>& problems) {
  if (problems.empty()) return "";
  constexpr std::size_t kMostShown = 5;
  const auto shown = std::span(problems).first(std::min(problems.size(), kMostShown));
  const std::size_t others = problems.size() - shown.size();
  return fmt::format("\n  {} {}: {}{}", problems.size(), kind, fmt::join(shown, ", "),
                     others > 0 ? fmt::format(" and {} more", others) : "");
}

}  // namespace

void check_state(std::string_view op, const TensorMap& expected, const TensorMap& given) {
  std::vector<std::string> missing;
  std::vector<std::string> extra;
  std::vector<std::string> misshaped;
  std::vector<std::string> mistyped;
  for (const auto& [name, wanted] : expected) {
    const auto found = given.find(name);
    if (found == given.end() || !found->second.defined()) {
      missing.push_back(name);
    } else if (const Tensor& value = found->second; value.shape() != wanted.shape()) {
      misshaped.push_back(
          fmt::format("{} is {} but must be {}", name, value.shape(), wanted.shape()));
    } else if (!is_convertible(value.dtype(), wanted.dtype())) {
      mistyped.push_back(
          fmt::format("{} is {} but must be {}", name, value.dtype(), wanted.dtype()));
    }
  }
  for (const auto& [name, value] : given) {
    if (!expected.contains(name)) extra.push_back(name);
  }
  const std::string problems = problem_list("missing", missing) + problem_list("extra", extra) +
                               problem_list("mis-shaped", misshaped) +
                               problem_list("of the wrong dtype", mistyped);
  if (!problems.empty()) fail("{}: the tensors do not fit{}", op, problems);
}

}  // namespace linnet::nn
