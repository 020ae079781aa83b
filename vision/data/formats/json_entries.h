#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

// An Error thrown here gives only the cause. The caller adds the context, such as a file name.
namespace linnet::data {

using Json = nlohmann::json;

/// Parses a JSON object. Each entry of its lists that are named in `lists` goes to `visit` and is
/// then dropped, so memory follows the largest entry and not the file. Returns the object's other
/// members that are neither lists nor objects. A missing list is an Error.
Json for_each_json_entry(
    const std::string& text, const std::set<std::string>& lists,
    const std::function<void(const std::string& list, const Json& entry)>& visit);

/// Returns an object's member. A missing one is an Error.
const Json& member(const Json& object, const char* key);
/// Returns an object's member, or JSON's null if it is missing.
const Json& optional_member(const Json& object, const char* key);

// These accept either type, since tools write numbers as text, and names and ids as numbers.
double json_number(const Json& value);
std::string json_text(const Json& value);

}  // namespace linnet::data
