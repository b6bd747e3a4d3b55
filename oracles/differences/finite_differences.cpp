#include "oracles/differences/finite_differences.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engines/protocol/fit.h"
#include "ops/rewrites/rewrites.h"
#include "oracles/differences/replay.h"
#include "oracles/differences/richardson.h"

namespace gradfuzz {
namespace {

/// Steps h, h/2, h/4 and h/8 extrapolate to eighth order.
constexpr int kLevels = 4;
constexpr int kMostHalvings = 14;
constexpr Ball kUnknown{0, INFINITY};

using Arrays = std::vector<std::pair<ValueId, Array>>;

using Scales = std::array<double, kMostOrder>;

/// The signs of a central stencil's points.
std::vector<Scales> corners(size_t moves) {
  std::vector<Scales> all(size_t{1} << moves);
  for (size_t corner = 0; corner < all.size(); ++corner) {
    for (size_t k = 0; k < kMostOrder; ++k) all[corner].at(k) = (corner >> k & 1) == 0 ? 1 : -1;
  }
  return all;
}

/// With no data yet.
Array wide_like(const Value& value) { return {wide_type(value.dtype), value.shape}; }

std::vector<Difference> terms_of(const Trace& trace, const Exact& exact, ValueId result,
                                 const std::vector<double>& probe) {
  const Case& c = trace.source();
  const auto arrays_of = [&](const Field& field) {
    Arrays arrays;
    for (const Placed& placed : field) {
      Array& array = arrays.emplace_back(placed.at, wide_like(trace.like(placed.at))).second;
      for (const Ball element : exact.elements(placed.direction))
        array.data.push_back(element.value);
    }
    return arrays;
  };
  std::vector<Difference> terms;
  for (const Sweep& sweep : sweeps_of(c, c.producer(result) - c.queries.data())) {
    Arrays probed;
    for (const Sweep::Read& read : sweep.reads) {
      if (read.result == result)
        probed.emplace_back(read.at, wide_like(trace.like(read.at))).second.data = probe;
    }
    if (probed.empty()) continue;
    const Arrays directed = arrays_of(sweep.direction);
    Difference& term = terms.emplace_back();
    for (const auto& [id, array] : sweep.reverse ? directed : probed)
      term.weights.emplace_back(position_of(c.outputs, id), array);
    term.moves.push_back({0, sweep.reverse ? probed : directed});
    for (const Field& along : sweep.along) term.moves.push_back({0, arrays_of(along)});
  }
  return terms;
}

bool fits(const Trace& trace, std::span<const Move> moves) {
  return std::ranges::all_of(corners(moves.size()), [&](const auto& signs) {
    return replay(trace, moves, signs).has_value();
  });
}

/// Gives each move the longest step, as a power of two, whose stencil stays on one smooth piece.
bool choose_steps(const Trace& trace, std::vector<Move>& moves) {
  for (Move& move : moves) {
    double direction = DBL_MIN;
    double extent = 1;
    for (const auto& [id, array] : move.inputs) {
      const std::vector<Scalar> base = trace.run().numbers(id);
      for (size_t i = 0; i < array.data.size(); ++i) {
        direction = std::max(direction, std::abs(array.data[i]));
        if (array.data[i] != 0 && std::isfinite(base[i].value()))
          extent = std::max(extent, std::abs(base[i].value()));
      }
    }
    move.step =
        std::ldexp(0.5, direction == DBL_MIN ? 0 : std::ilogb(extent) - std::ilogb(direction));
    for (int tries = 0; !fits(trace, std::span(&move, 1)); move.step /= 4) {
      if (++tries > 120) return false;
    }
  }
  for (int tries = 0; !fits(trace, moves); ++tries) {
    if (tries > 40) return false;
    for (Move& move : moves) move.step /= 2;
  }
  return true;
}

class Differences {
 public:
  Differences(const Trace& trace, Engine* engine) : trace_(trace), engine_(engine) {
    if (engine == nullptr) return;
    perturbable_ = perturbable(trace);
    perturbable_.program = fitted(std::move(perturbable_.program), engine->info());
  }

  /// Halves the steps until rounding outweighs truncation, and leaves the best ones in `term`.
  Ball derivative(Difference& term) const {
    if (!choose_steps(trace_, term.moves)) return kUnknown;
    Ball best = kUnknown;
    double best_scale = 1;
    std::array<double, kLevels> latest{};
    double above = 0;
    for (int row = 0; row <= kMostHalvings; ++row) {
      const double scale = std::ldexp(1.0, -row);
      const Ball central = difference(term, scale);
      if (!central.is_finite()) break;
      std::shift_left(latest.begin(), latest.end(), 1);
      latest.back() = central.value;
      const Extrapolation here = extrapolate(latest);
      const double truncation = std::abs(here.limit - above) + here.correction;
      const double noise = 2 * central.error;
      above = here.limit;
      if (row < kLevels) continue;
      if (truncation + noise < best.error) {
        best = {here.limit, truncation + noise};
        best_scale = std::ldexp(scale, kLevels - 1);
      }
      if (truncation <= noise || noise > best.error) break;
    }
    for (Move& move : term.moves) move.step *= best_scale;
    return best;
  }

  /// Restates the terms for a program in which intermediates are moved through inputs.
  Derivation derivation(std::vector<Difference> terms) const {
    for (Difference& term : terms) {
      for (Move& move : term.moves) {
        for (auto& moved : move.inputs) moved.first = input_for(moved.first);
      }
    }
    const bool rewritten = !perturbable_.offsets.empty() || !trace_.run().detached().empty();
    return {perturbable_.program, rewritten, std::move(terms)};
  }

 private:
  ValueId input_for(ValueId id) const {
    const auto found = perturbable_.offsets.find(id);
    return found == perturbable_.offsets.end() ? id : found->second;
  }

  /// Puts the engine's values into `outputs`, which keep the reference's bounds on noise.
  bool use_engine(const std::vector<Move>& moves, std::span<const double> scales,
                  Outputs& outputs) const {
    Case moved = perturbable_.program;
    if (!lacking(moved, engine_->info()).empty()) return false;
    for (size_t k = 0; k < moves.size(); ++k) {
      for (const auto& [id, direction] : moves[k].inputs) {
        std::vector<double>& data =
            std::ranges::find(moved.inputs, input_for(id), &Input::id)->value.data;
        for (size_t i = 0; i < data.size(); ++i)
          data[i] += scales[k] * moves[k].step * direction.data[i];
      }
    }
    const Reply reply = engine_->run(moved);
    if (reply.status != Status::kOk) return false;
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (reply.outputs[k].data.size() != outputs[k].size()) return false;
      for (size_t i = 0; i < outputs[k].size(); ++i) outputs[k][i].value = reply.outputs[k].data[i];
    }
    return true;
  }

  Ball difference(const Difference& term, double scale) const {
    // Element by element before any weighting, so that what did not move cancels exactly.
    Outputs sums(term.weights.size());
    for (Scales scales : corners(term.moves.size())) {
      double sign = 1;
      for (double& one : scales) sign *= std::exchange(one, one * scale);
      std::optional<Outputs> outputs = replay(trace_, term.moves, scales);
      if (!outputs || (engine_ != nullptr && !use_engine(term.moves, scales, *outputs)))
        return kUnknown;
      for (size_t k = 0; k < sums.size(); ++k) {
        const std::vector<Ball>& output = (*outputs)[term.weights[k].first];
        sums[k].resize(output.size());
        for (size_t i = 0; i < output.size(); ++i) {
          sums[k][i] = {sums[k][i].value + sign * output[i].value,
                        sums[k][i].error + output[i].error};
        }
      }
    }
    Ball total;
    for (size_t k = 0; k < sums.size(); ++k) {
      for (size_t i = 0; i < sums[k].size(); ++i)
        add_product(total, term.weights[k].second.data[i], sums[k][i]);
    }
    for (const Move& move : term.moves) total = total / (2 * scale * move.step);
    return total;
  }

  const Trace& trace_;
  Engine* engine_;
  Perturbable perturbable_;
};

}  // namespace

Estimate finite_differences(const Trace& trace, const Exact& exact, ValueId result,
                            const std::vector<double>& probe, Engine* engine) {
  const Differences differences(trace, engine);
  std::vector<Difference> terms = terms_of(trace, exact, result, probe);
  Estimate estimate;
  for (Difference& term : terms) estimate.number = estimate.number + differences.derivative(term);
  if (engine != nullptr) estimate.derivation = differences.derivation(std::move(terms));
  return estimate;
}

}  // namespace gradfuzz
