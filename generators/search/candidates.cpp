#include "generators/search/candidates.h"

#include <algorithm>

#include "generators/search/coverage.h"
#include "ops/interpreter/trace.h"
#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

/// Less than a corner that has not been met, so the usual values get their turn too.
constexpr double kNoveltyOfEffect = 0.5;

/// Nothing, if the program breaks a rule.
std::vector<Array> outputs_of(const Case& c) try {
  std::vector<Array> outputs;
  step_through(c, [&](const Interpreter& run, size_t done) {
    if (done < c.statements.size()) return;
    for (const ValueId id : c.outputs) outputs.push_back(run.array(id));
  });
  return outputs;
} catch (const InvalidCase&) {
  return {};
}

/// How many of its flags and real numbers give other outputs than their usual values would.
int attributes_in_effect(const Case& part) {
  const auto is_same = [](const Array& a, const Array& b) {
    return a.shape == b.shape && a.data == b.data;
  };
  std::optional<std::vector<Array>> own;
  int count = 0;
  for (size_t at = 0; at < part.statements.size(); ++at) {
    const Statement& call = part.statements[at];
    for (size_t i = 0; i < call.attributes.size(); ++i) {
      const Attribute& usual = call.op->attributes[i].usual;
      if (call.attributes[i] == usual ||
          !(std::holds_alternative<bool>(usual) || std::holds_alternative<double>(usual)))
        continue;
      Case plain = part;
      plain.statements[at].attributes[i] = usual;
      if (!own) own = outputs_of(part);
      count += std::ranges::equal(*own, outputs_of(plain), is_same) ? 0 : 1;
    }
  }
  return count;
}

}  // namespace

double novelty_of(const Case& c, const Coverage& coverage) {
  return coverage.novelty(points_of(c));
}

double novelty_of_part(const Case& part, const Coverage& coverage) {
  std::vector<Point> points = points_of(part);
  for (Point& point : points) point.values = Point::kOrdinary;
  return coverage.novelty(points) + kNoveltyOfEffect * attributes_in_effect(part);
}

Case most_novel(const Policy& policy, const std::function<Case()>& draw,
                double (*novelty)(const Case&, const Coverage&)) {
  Case best = draw();
  if (policy.coverage == nullptr || policy.candidates == 1) return best;
  double most = novelty(best, *policy.coverage);
  for (int tried = 1; tried < policy.candidates; ++tried) {
    Case other = draw();
    const double its = novelty(other, *policy.coverage);
    if (its <= most) continue;
    best = std::move(other);
    most = its;
  }
  return best;
}

}  // namespace gradfuzz
