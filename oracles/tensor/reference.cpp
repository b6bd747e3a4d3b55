#include "oracles/tensor/reference.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/format/show.h"
#include "ops/rewrites/detached.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/rewrites.h"
#include "ops/rewrites/types.h"
#include "ops/table/plugin_ops.h"
#include "oracles/rounding/split_mix.h"
#include "oracles/tensor/tolerance.h"

namespace gradfuzz {
namespace {

/// Far more than a step of the differences, and far less than would leave an op's domain.
constexpr double kStepAside = 0x1p-14;
/// From this pair of runs on, the noise is the same all over each slice across one axis.
constexpr uint64_t kFirstBySlices = 2;
/// Long enough to change how each step rounds, even a saturated one, and too short to show a curve.
constexpr std::array kRoundingSteps = {0x1p-45, 0x1p-39, 0x1p-34};
/// A second difference past this share of an element, and of a typical one, comes from a jump. What
/// is all cancellation has no size, and is held to the second number.
constexpr double kMostRounding = 0x1p-17;
constexpr double kMostResidue = 0x1p-34;
/// Three roundings are all below a quarter of their limit one time in 64.
constexpr double kFewSamplesMargin = 4;

Case plain_straight_form(const Trace& trace) {
  const Case straight = without_updates(without_control_flow(trace));
  const Case plain = plain_form(Trace(straight));
  Case c = without_accumulation(without_intermediates(Trace(plain)));
  // So that they can be held later.
  for (const Statement& call : c.statements) {
    for (size_t k = 0; k < call.results.size(); ++k) {
      if (is_detached(*call.op, k)) c.outputs.push_back(call.results[k]);
    }
  }
  return c;
}

/// Signs, labels and exponents must stay what they are.
bool may_move(const Input& given, const std::vector<double>& data, bool is_direction) {
  return is_floating(given.value.dtype) &&
         (is_direction || given.differentiated ||
          !std::ranges::all_of(data, [](double x) { return x == std::trunc(x); }));
}

size_t index_along(const Shape& shape, size_t axis, size_t offset) {
  for (size_t later = axis + 1; later < shape.size(); ++later) offset /= shape[later];
  return offset % shape[axis];
}

Statement cast(ValueId from, DType dtype, ValueId to) {
  Statement call = Statement::call(op_named("to"), {from}, {to});
  call.attributes = {std::string(name_of(dtype))};
  return call;
}

/// The recipes only stand for the data, which `Reference::run` puts in their place.
Case wide_outline(Case c) {
  for_each_given(c, [](Input& given) { given.value.data.clear(); });
  return widened(std::move(c));
}

}  // namespace

double noise_at(uint64_t stream, uint64_t position) {
  const uint64_t bits = split_mix(((stream << 32) + position + 1) * 0x9E3779B97F4A7C15);
  return static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-63;
}

Reference::Reference(const Trace& trace, Case written, Engine& oracle)
    : oracle_(&oracle), program_(plain_straight_form(trace)) {
  const Trace plain(program_);
  likes_ = plain.run().values();
  for (ValueId id = 0; id < std::ssize(likes_); ++id) {
    if (likes_[id].storage >= 0 && plain.run().is_tracked(id)) varying_.insert(id);
  }
  for_each_statement(trace.source().statements, [&](const Statement& call) {
    if (call.kind == Statement::Kind::kInPlace && call.operands.size() == 1)
      in_place_.insert(call.op);
  });
  likes_.resize(program_.id_count());
  for (const Query& query : program_.queries) {
    for (const ValueId id : query.results) likes_[id] = plain.like(id);
  }
  for_each_given(written, [&](Input& given) { given_[given.id] = std::move(given.value.data); });
  for_each_given(program_, [&](const Input& given) {
    if (!given_.contains(given.id)) given_[given.id] = written_out(given.value).data;
  });
  answers_ = run(wide_outline(program_), {});
}

const std::vector<double>& Reference::operator[](ValueId id) const {
  return (given_.contains(id) ? given_ : answers_).at(id);
}

Answers Reference::run(Case c, Answers replaced) {
  // The elements are lent to the case, as a copy would cost as much as many an op.
  const auto exchange = [&](Input& given) {
    given.value.recipe = nullptr;
    std::swap(given.value.data, (replaced.contains(given.id) ? replaced : given_).at(given.id));
  };
  for_each_given(c, exchange);
  Reply reply = oracle_->run_large(c);
  for_each_given(c, exchange);

  Answers answers;
  const auto is_answered = [&](const auto& part) {
    if (part.status != Status::kOk && failure_.empty())
      failure_ =
          part.message.empty() ? std::string(name_of(part.status)) : first_line(part.message);
    return part.status == Status::kOk;
  };
  const auto keep = [&](ValueId id, std::optional<Array> array) {
    if (!array) {
      answers[id].assign(likes_[id].number_count(), 0);
    } else if (array->shape == likes_[id].shape &&
               std::ssize(array->data) == likes_[id].number_count()) {
      answers[id] = std::move(array->data);
    } else if (failure_.empty()) {
      failure_ = "a result has the wrong shape";
    }
  };
  if (!is_answered(reply)) return answers;
  for (size_t i = 0; i < c.outputs.size(); ++i) keep(c.outputs[i], std::move(reply.outputs[i]));
  for (size_t q = 0; q < reply.queries.size() && is_answered(reply.queries[q]); ++q) {
    for (size_t i = 0; i < c.queries[q].results.size(); ++i)
      keep(c.queries[q].results[i], std::move(reply.queries[q].results[i]));
  }
  return answers;
}

template <class Factor>
Answers Reference::scaled_given(const Factor& factor, bool rounds) const {
  Answers replaced;
  for (const auto* list : {&program_.inputs, &program_.seeds}) {
    for (const Input& given : *list) {
      const std::vector<double>& data = given_.at(given.id);
      if (!may_move(given, data, list == &program_.seeds)) continue;
      const DType dtype = rounds ? given.value.dtype : DType::kF64;
      std::vector<double>& moved = replaced[given.id] = data;
      for (size_t i = 0; i < moved.size(); ++i)
        moved[i] = round_to(
            dtype, moved[i] * factor(given.id, given.value.shape, i / parts_of(given.value.dtype)));
    }
  }
  return replaced;
}

Case Reference::with_repeats_scaled(double factor) const {
  Case c = wide_outline(program_);
  for (Statement& call : std::exchange(c.statements, {})) {
    for (ValueId& id : call.operands) {
      if (id == kAbsent || call.op->is(kElementwise) || !is_floating(likes_[id].dtype) ||
          std::ranges::count(call.operands, id) < 2)
        continue;
      c.statements.push_back(Statement::call(op_named("mul_scalar"), {id}, {c.fresh('v')}));
      c.statements.back().attributes = {factor};
      id = c.statements.back().results[0];
    }
    c.statements.push_back(std::move(call));
  }
  return c;
}

Case Reference::with_writes_restored() const {
  Case c = wide_outline(program_);
  for (Statement& call : std::exchange(c.statements, {})) {
    if (in_place_.contains(call.op)) {
      c.statements.push_back(copying(call.operands[0], call.results[0]));
      call.operands = std::exchange(call.results, {});
      call.kind = Statement::Kind::kInPlace;
    }
    c.statements.push_back(std::move(call));
  }
  return c;
}

const Answers& Reference::rounding_in_place() {
  if (rounding_in_place_) return *rounding_in_place_;
  Answers& all = rounding_in_place_.emplace();
  if (in_place_.empty()) return all;
  for (const double step : kRoundingSteps) {
    const Answers moved =
        scaled_given([&](ValueId, const Shape&, size_t) { return 1 + step; }, /*rounds=*/false);
    const Answers plain = run(wide_outline(program_), moved);
    for (const auto& [id, written] : run(with_writes_restored(), moved)) {
      if (!plain.contains(id)) continue;
      std::vector<double>& found = all[id];
      found.resize(written.size());
      for (size_t i = 0; i < written.size(); ++i) {
        const double left = std::abs(written[i] - plain.at(id)[i]);
        if (left <= kMostResidue) found[i] = std::max(found[i], kFewSamplesMargin * left);
      }
    }
  }
  return all;
}

const Answers& Reference::own_rounding(uint64_t pairs) {
  for (uint64_t& pair = rounding_pairs_; pair < pairs; ++pair) {
    const double length = kRoundingSteps.at(pair % kRoundingSteps.size());
    const auto side = [&](double step) {
      const auto factor = [&](ValueId id, const Shape&, size_t at) {
        return 1 + step * noise_at((pair << 20) + id, at);
      };
      return run(with_repeats_scaled(1 + step), scaled_given(factor, /*rounds=*/false));
    };
    const Answers up = side(length);
    for (const auto& [id, down] : side(-length)) {
      if (!up.contains(id) || !has(id)) continue;
      const std::vector<double>& base = answers_.at(id);
      const std::vector<double>& above = up.at(id);
      std::vector<double>& found = own_rounding_[id];
      found.resize(base.size());
      const double typical = quantile_of_sizes(base, 0.5);
      for (size_t i = 0; i < base.size(); ++i) {
        const double left = std::abs((above[i] - base[i]) + (down[i] - base[i]));
        if (left <= kMostRounding * std::max(std::abs(base[i]), typical) + kMostResidue)
          found[i] = std::max(found[i], left);
      }
    }
  }
  return own_rounding_;
}

Answers Reference::with_noise(double noise, uint64_t run, bool rounds) {
  const double reach = run % 2 == 0 ? noise : -noise;
  const uint64_t pair = run / 2;
  const auto factor = [&](ValueId id, const Shape& shape, size_t at) {
    // An op may round long sums and then compare them. Those move only if their terms move alike.
    const bool by_slices = pair >= kFirstBySlices && !shape.empty();
    return 1 + reach * noise_at((pair << 20) + id,
                                by_slices ? index_along(shape, pair % shape.size(), at) : at);
  };
  Answers replaced = scaled_given(factor, rounds);
  Case c = wide_outline(program_);
  const auto add = [&](std::string_view op, ValueIds operands) {
    return c.statements
        .emplace_back(Statement::call(op_named(op), std::move(operands), {c.fresh('v')}))
        .results[0];
  };
  const auto shaken = [&](ValueId id, const Value& like) {
    const ValueId factors = add_input(c, {wide_type(like.dtype), like.shape});
    std::vector<double>& data = replaced[factors];
    data.reserve(like.number_count());
    for (int64_t i = 0; i < like.size(); ++i) {
      data.push_back(factor(factors, like.shape, i));
      // The error of a complex number follows its magnitude, in both parts.
      if (is_complex(like.dtype)) data.push_back(factor(~factors & 0xFFFFF, like.shape, i) - 1);
    }
    return add("mul", {id, factors});
  };
  std::vector<int> uses_left = program_uses(program_);
  for (Statement& call : std::exchange(c.statements, {})) {
    // The derivatives through two uses of a tensor are rounded apart, and may cancel afterwards.
    for (ValueId& id : call.operands) {
      if (id == kAbsent || --uses_left[id] == 0 || !varying_.contains(id)) continue;
      const ValueId held = add("detach", {id});
      id = add("sub", {held, shaken(add("sub", {held, id}), likes_[id])});
    }
    const size_t position = c.statements.size();
    c.statements.push_back(call);
    for (size_t k = 0; k < call.results.size() && !call.op->is(kRearranges); ++k) {
      const ValueId id = call.results[k];
      const Value& like = likes_[id];
      if (!is_floating(like.dtype)) continue;
      const ValueId exact = c.statements[position].results[k] = c.fresh('v');
      const ValueId moved = shaken(exact, like);
      const ValueId rounded = c.fresh('v');
      c.statements.push_back(cast(moved, rounds ? like.dtype : wide_type(like.dtype), rounded));
      c.statements.push_back(cast(rounded, wide_type(like.dtype), id));
    }
  }
  return this->run(std::move(c), std::move(replaced));
}

Answers Reference::moved(const Query& query, Answers inputs) {
  Case c = wide_outline(program_);
  c.queries = c.queries_behind(query);
  for (Query& inner : c.queries) inner.keep_graph = inner.is_reverse();
  std::erase_if(c.outputs, [&](ValueId id) {
    const auto needs = [&](const Query& one) { return contains(one.of, id); };
    return !needs(query) && std::ranges::none_of(c.queries, needs);
  });
  std::erase_if(c.seeds, [&](const Input& direction) {
    return std::ranges::none_of(c.queries, [&](const Query& inner) {
      return contains(inner.seeds, direction.id) || contains(inner.wrt, direction.id);
    });
  });
  for (const ValueId id : cut_detached(c)) {
    c.inputs.push_back({id, {wide_type(likes_[id].dtype), likes_[id].shape}});
    inputs[id] = answers_.at(id);
  }
  for (Input& input : c.inputs) input.differentiated &= !c.queries.empty();
  Answers answers = run(std::move(c), std::move(inputs));
  const auto is_there = [&](ValueId id) { return answers.contains(id); };
  if (!std::ranges::all_of(query.of, is_there)) answers.clear();
  return answers;
}

double Reference::largest_value() {
  Case c = wide_outline(program_);
  c.queries.clear();
  c.outputs.clear();
  for (const Statement& call : c.statements)
    std::ranges::copy_if(call.results, std::back_inserter(c.outputs),
                         [&](ValueId id) { return is_floating(likes_[id].dtype); });
  c.seeds.clear();
  double largest = 0;
  for (const auto& answer : run(std::move(c), {}))
    largest = std::max(largest, largest_magnitude(answer.second));
  return largest;
}

void Reference::step_aside() {
  for (const Input& input : program_.inputs) {
    if (!input.differentiated) continue;
    std::vector<double>& data = given_.at(input.id);
    // Zeros stand for a queried intermediate, whose equal elements must part too.
    const double unit = largest_magnitude(data) == 0 ? 1 : 0;
    for (size_t i = 0; i < data.size(); ++i)
      data[i] += (data[i] + unit) * kStepAside * noise_at(input.id, i);
  }
  answers_ = run(wide_outline(program_), {});
}

}  // namespace gradfuzz
