#include "vision/train/src/options.h"

#include "vision/train/src/option_text.h"

namespace linnet::data {

void to_json(Json& json, Augment augment) { json = to_string(augment); }
void from_json(const Json& json, Augment& augment) {
  augment = parse_augment(json.get<std::string>());
}

}  // namespace linnet::data

namespace linnet::training {
namespace {

template <typename T>
Json stored_form(const T& field) {
  if constexpr (std::is_same_v<T, MetricOptions>) {
    return field.name;
  } else if constexpr (std::is_same_v<T, decltype(Recipe::hooks)>) {
    return field.size();
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> ||
                       std::is_same_v<T, std::string>) {
    return field;
  } else if constexpr (std::is_constructible_v<bool, T>) {
    return static_cast<bool>(field);
  } else {
    return nullptr;
  }
}

}  // namespace

void check_ranges(const TrainOptions& options) {
  for_each_train_option(
      []<typename T>(const OptionRow& row, const T& field) {
        if constexpr (kIsOptional<T> && !std::is_same_v<T, std::optional<data::Augment>>) {
          if (!field || is_allowed(row, *field)) return;
          fail("Trainer: {} is {}, but must be {}", row.name, *field,
               allowed_values<typename T::value_type>(row));
        }
      },
      options);
}

std::string option_for_steps(const TrainOptions& options) {
  std::string found;
  for_each_train_option(
      [&]<typename T>(const OptionRow& row, const T& field) {
        bool is_set = false;
        if constexpr (std::is_constructible_v<bool, T>) is_set = static_cast<bool>(field);
        if constexpr (std::is_same_v<T, decltype(Recipe::hooks)>) is_set = !field.empty();
        const bool shapes_run = row.stored == Stored::Fixed || row.stored == Stored::Presence;
        // With a time, a solved head sees augmented views too.
        const bool needs_no_steps =
            row.needs_no_steps || (row.name == "augment" && options.time > 0);
        if (is_set && shapes_run && !needs_no_steps && found.empty())
          found = row.flag.empty() ? row.name : "--" + row.flag;
      },
      options);
  return found;
}

void take_stored(TrainOptions& options, const Json& stored) {
  for_each_train_option(
      [&]<typename T>(const OptionRow& row, T& field) {
        if constexpr (kIsOptional<T>) {
          if (!field && !stored.value(row.name, Json()).is_null())
            field = stored[row.name].get<typename T::value_type>();
        }
      },
      options);
}

void take_fallbacks(TrainOptions& options) {
  for_each_train_option(
      []<typename T>(const OptionRow& row, T& field) {
        if constexpr (kIsOptional<T>) {
          if (!field && !row.fallback.empty()) parse_option(row, row.fallback, field);
        }
      },
      options);
}

Recipe to_recipe(const TrainOptions& options) {
  Recipe recipe;
  for_each_train_option(
      []<typename T>(const OptionRow& row, const T& given, auto& field) {
        if constexpr (kIsOptional<T>) {
          if (!given) fail("Trainer: nothing gives the option {} a default", row.name);
          field = *given;
        } else {
          field = given;
        }
      },
      options, recipe);
  return recipe;
}

Json settings_of(const Recipe& recipe) {
  Json settings;
  for_each_train_option(
      [&](const OptionRow& row, const auto& field) {
        if (row.stored != Stored::No)
          settings[row.stored == Stored::Free ? "setup" : "recipe"][row.name] = stored_form(field);
      },
      recipe);
  return settings;
}

Json fallback_settings() {
  TrainOptions options;
  take_fallbacks(options);
  Json settings;
  for_each_train_option(
      [&]<typename T>(const OptionRow& row, const T& field) {
        if constexpr (kIsOptional<T>) {
          if (field && row.stored == Stored::Fixed) settings[row.name] = stored_form(*field);
        }
      },
      options);
  return settings;
}

}  // namespace linnet::training
