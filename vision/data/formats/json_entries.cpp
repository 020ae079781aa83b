#include "vision/data/formats/json_entries.h"

#include <cmath>

#include "core/internal/check.h"
#include "vision/data/boxes/annotations.h"

namespace linnet::data {

Json for_each_json_entry(const std::string& text, const std::set<std::string>& lists,
                         const std::function<void(const std::string&, const Json&)>& visit) {
  constexpr int kDeepest = 32;
  constexpr std::int64_t kMostValuesInAnEntry = 1 << 22;
  using Event = Json::parse_event_t;
  std::string key;
  std::set<std::string> missing = lists;
  std::int64_t values = 0;
  const auto keeps = [&](int depth, Event event, Json& parsed) {
    if (depth > kDeepest) fail("it nests more than {} levels deep", kDeepest);
    if (depth == 0 && event == Event::array_start) fail("it holds a list, but must hold an object");
    if (depth == 1 && event == Event::key) key = parsed.get<std::string>();
    if (depth == 1 && event == Event::array_start) return missing.erase(key) > 0;
    if (depth == 1 && event == Event::object_start) return false;
    if (depth > 1 && !lists.contains(key)) return false;
    if (++values > kMostValuesInAnEntry)
      fail("an entry has more than {} values", kMostValuesInAnEntry);
    if (depth != 2 || event == Event::object_start || event == Event::array_start) return true;
    values = 0;
    visit(key, parsed);
    return false;
  };
  try {
    Json rest = Json::parse(text, keeps);
    if (!missing.empty()) fail("it has no list of \"{}\"", *missing.begin());
    return rest;
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // It starts with "[json.exception.KIND.N] ".
    fail("{}", message.substr(message.find(' ') + 1));
  }
}

const Json& optional_member(const Json& object, const char* key) {
  static const Json none;
  return object.contains(key) ? object[key] : none;
}

const Json& member(const Json& object, const char* key) {
  if (optional_member(object, key).is_null()) fail("an entry has no \"{}\"", key);
  return object[key];
}

double json_number(const Json& value) {
  const bool is_plain = value.is_number() && std::abs(value.get<double>()) < 1e9;
  return is_plain ? value.get<double>() : parse_coordinate(json_text(value));
}

std::string json_text(const Json& value) {
  if (value.is_structured()) fail("there is a list or an object where a name or a number belongs");
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace linnet::data
