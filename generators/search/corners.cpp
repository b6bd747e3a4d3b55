#include "generators/search/corners.h"

#include <fmt/format.h>

namespace gradfuzz {
namespace {

/// Calls `visit(is_met, subject, words)` for each corner. The bits of `point.corners` are read in
/// the order in which points.cpp sets them.
template <class Visit>
void for_each_corner(const Point& point, Visit&& visit) {
  const Op& op = *point.op;
  int64_t next = 2;
  const auto take = [&] { return (point.corners >> (next++ % 64) & 1) != 0; };
  for (const OperandSpec& operand : op.operands) {
    if (!operand.optional) continue;
    visit(take(), operand.name, "absent");
    visit(take(), operand.name, "given");
  }
  for (const AttributeSpec& attribute : op.attributes) {
    for (const std::string& choice : attribute.choices)
      visit(take(), attribute.name, "= " + choice);
    if (!attribute.choices.empty()) continue;
    const bool usual = take();
    const bool negative = take();
    const bool other = take();
    const bool* flag = std::get_if<bool>(&attribute.usual);
    if (flag != nullptr) visit(usual, attribute.name, *flag ? "on" : "off");
    visit(negative || other, attribute.name, flag == nullptr ? "varied" : (*flag ? "off" : "on"));
  }
  const auto value = [&](Point::Values which, const char* name) {
    visit((point.values & which) != 0, name, "value");
  };
  value(Point::kZero, "a zero");
  value(Point::kTie, "a tied");
  value(Point::kTiny, "a tiny");
  value(Point::kHuge, "a huge");
  visit((point.arrangements & Point::kStrided) != 0, "a strided", "operand");
  visit((point.contexts & Point::kThroughView) != 0, "through", "a view");
  visit((point.contexts & Point::kInLoop) != 0, "in", "a loop");
  visit((point.contexts & Point::kInBranch) != 0, "in", "a branch");
  if (op.is(kInPlace)) visit((point.contexts & Point::kAsWrite) != 0, "in", "place");
  visit(has_pass(point.mode, Mode::kForward), "forward", "mode");
}

}  // namespace

std::vector<std::string> corner_names(const Op& op) {
  std::vector<std::string> names;
  for_each_corner({.op = &op}, [&](bool, std::string_view subject, std::string_view words) {
    if (names.size() < 64) names.push_back(fmt::format("{} {}", subject, words));
  });
  return names;
}

uint64_t corners_met(const Point& point) {
  uint64_t met = 0;
  uint64_t bit = 1;
  for_each_corner(point, [&](bool is_met, std::string_view, std::string_view) {
    met |= is_met ? bit : 0;
    bit <<= 1;
  });
  return met;
}

}  // namespace gradfuzz
