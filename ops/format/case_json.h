#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "ops/format/blob.h"
#include "ops/ir/case.h"

namespace gradfuzz {

using Json = nlohmann::ordered_json;

/// The newest. A case is written in the oldest version that can hold it.
inline constexpr int kCaseVersion = 2;
int version_of(const Case& c);

/// The arrays of a case's tensor file, by key.
using TensorLookup = std::function<Array(const std::string& key)>;

class JsonText;

/// The fields of an array, into an object that is open.
void write_array(JsonText& out, const Array& array, Blob* blob);
DType as_dtype(const Json& json);
Mode as_mode(const Json& json);
Array array_from_json(const Json& json, Blob* blob = nullptr);

/// On one line. With a blob, what is only for people and for files is left out.
void write_case(JsonText& out, const Case& c, Blob* blob);
Json array_to_json(const Array& array, Blob* blob = nullptr);
Json case_to_json(const Case& c, Blob* blob = nullptr);
/// Checks the form only; constructing a Trace checks the rest.
Case case_from_json(const Json& json, Blob* blob = nullptr, const TensorLookup& tensors = {});

std::string case_to_text(const Case& c);
/// A hash of all that a worker is sent. It is not the same on every platform.
size_t fingerprint(const Case& c);
/// The same, without the elements: what an engine would compile.
size_t outline_of(const Case& c);
/// Validates in full.
Case case_from_text(std::string_view text);
/// The same, with the file's name in any InvalidCase. Of a model it checks only the structure.
Case load_case(const std::filesystem::path& file);

}  // namespace gradfuzz
