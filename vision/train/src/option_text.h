#pragma once

#include <linnet/text.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <optional>
#include <type_traits>

#include "core/internal/check.h"
#include "vision/train/src/option_table.h"

// The value of an option, from its text.
namespace linnet::training {

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <typename T>
inline constexpr bool kIsNumber = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;

/// Says which values the row takes, as in "a number from 0 to 1".
template <typename T>
std::string allowed_values(const OptionRow& row) {
  std::vector<std::string> names = row.choices;
  std::erase(names, "");
  if (!names.empty()) return fmt::format("one of {}", fmt::join(names, ", "));
  return fmt::format("a {}number from {} to {}", std::is_integral_v<T> ? "whole " : "", row.least,
                     row.most);
}

template <typename T>
bool is_allowed(const OptionRow& row, const T& value) {
  if constexpr (kIsNumber<T>) {
    const double number = static_cast<double>(value) / static_cast<double>(row.unit);
    return number >= row.least && number <= row.most;
  } else if constexpr (std::is_same_v<T, std::string>) {
    return row.choices.empty() || std::ranges::count(row.choices, value) > 0;
  }
  return true;
}

/// Reads the whole text as a number of type T, or returns nothing.
template <typename T>
std::optional<T> number_from_text(const std::string& text) {
  if constexpr (std::is_floating_point_v<T>) {
    return data::parse_double(text);
  } else {
    T number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size()) return {};
    return number;
  }
}

/// Sets a field from a flag's text. It does nothing to a field of a type that has no text.
template <typename T>
void parse_option(const OptionRow& row, const std::string& text, T& field) {
  const auto check = [&](bool is_valid) {
    if (!is_valid) fail("\"{}\" is not {}", text, allowed_values<T>(row));
  };
  if (text.empty()) fail("it is empty");
  if constexpr (kIsOptional<T>) {
    parse_option(row, text, field.emplace());
  } else if constexpr (std::is_same_v<T, bool>) {
    if (text != "true" && text != "false") fail("\"{}\" is neither true nor false", text);
    field = text == "true";
  } else if constexpr (kIsNumber<T>) {
    const std::optional<T> number = number_from_text<T>(text);
    check(number && is_allowed({.least = row.least, .most = row.most}, *number));
    field = *number * static_cast<T>(row.unit);
  } else if constexpr (std::is_enum_v<T>) {
    const auto found = std::ranges::find(row.choices, text);
    check(found != row.choices.end());
    field = static_cast<T>(found - row.choices.begin());
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    field.push_back(text);
  } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, std::filesystem::path>) {
    check(is_allowed(row, text));
    field = text;
  }
}

}  // namespace linnet::training
