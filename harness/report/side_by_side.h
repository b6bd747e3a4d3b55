#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engines/protocol/engine.h"
#include "ops/format/json.h"

/// What several engines give for one case, side by side.
namespace gradfuzz {

/// By the name of an output or a query's result. One that the engine did not reach is left out,
/// and "no gradient" is empty.
using Given = std::map<std::string, std::optional<Array>>;

/// Runs the case in the form that the engine can take.
Given given_by(Engine& engine, const Case& c);

struct Column {
  std::string engine;
  Given given;
};

/// A row for each element, or for a large tensor, for a few, the wrong ones first.
std::string side_by_side(const Case& c, const std::vector<Column>& columns);
Json side_by_side_json(const Case& c, const std::vector<Column>& columns);

/// Pads the cells of each column to one width.
std::string aligned(const std::vector<std::vector<std::string>>& rows);

}  // namespace gradfuzz
