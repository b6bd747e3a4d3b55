#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "ops/case.h"

namespace gradfuzz {

using Json = nlohmann::ordered_json;

inline constexpr int kCaseVersion = 1;

/// The elements of many arrays, end to end. With one, an array's JSON holds an `offset` into it
/// in place of its `data`, which is how workers get them.
using Blob = std::vector<double>;

Json array_to_json(const Array& array, Blob* blob = nullptr);
Array array_from_json(const Json& json, const Blob* blob = nullptr);

Json case_to_json(const Case& c, Blob* blob = nullptr);
/// Checks the form only; constructing a Trace checks the rest.
Case case_from_json(const Json& json, const Blob* blob = nullptr);

std::string case_to_text(const Case& c);
/// A hash of all that the JSON form holds. It is not the same on every platform.
size_t fingerprint(const Case& c);
/// These two validate in full. The second puts the file's name into any InvalidCase.
Case case_from_text(std::string_view text);
Case load_case(const std::filesystem::path& file);

}  // namespace gradfuzz
