#include "harness/support/conformance.h"

#include <fmt/ranges.h>

#include <array>
#include <bit>

#include "engines/protocol/fit.h"
#include "harness/report/report.h"
#include "harness/store/files.h"
#include "harness/support/probe.h"
#include "harness/triage/corpus_bugs.h"
#include "ops/format/show.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

using Result = Conformance::Result;

constexpr uint64_t kSamplesPerOp = 6;
constexpr uint64_t kSamplesIfCompiled = 2;

std::vector<std::string> faults_of_hello(const EngineInfo& info) {
  std::vector<std::string> faults;
  const auto expect = [&](bool holds, const std::string& fault) {
    if (!holds) faults.push_back(printable(fault));
  };
  const auto has_trait = [](const std::string& name, unsigned trait) {
    const Op* op = find_op(name);
    return op != nullptr && op->is(trait);
  };
  expect(!info.version.empty(), "`version` is empty");
  expect(is_device_name(info.device) && info.device != "auto",
         "`device` must name the one in use, not \"" + info.device + "\"");
  expect(!info.ops.empty(), "`ops` is empty");
  expect(!info.modes.empty(), "`modes` is empty");
  expect(!info.real_types().empty(), "`dtypes` has no floating type");
  for (const std::string& name : info.ops)
    expect(find_op(name) != nullptr,
           "`ops` has \"" + name + "\", which `gradfuzz ops` does not list");
  for (const std::string& name : info.in_place_ops)
    expect(has_trait(name, kInPlace),
           "`in_place_ops` has \"" + name + "\", which has no such form");
  for (const std::string& name : info.views)
    expect(has_trait(name, kView), "`views` has \"" + name + "\", which is no view");
  return faults;
}

bool same_bits(const Array& a, const Array& b) {
  return a.dtype == b.dtype && a.shape == b.shape &&
         std::ranges::equal(a.data, b.data, [](double x, double y) {
           return std::isnan(x) ? std::isnan(y)
                                : std::bit_cast<uint64_t>(x) == std::bit_cast<uint64_t>(y);
         });
}

std::string mapping_rule(const std::string& form) {
  return "The mapping of " + form + " gives its values";
}

class Inspector {
 public:
  Inspector(const EngineChoice& choice, const Corpus& corpus)
      : choice_(choice),
        runner_(choice),
        engine_(runner_.engine()),
        bugs_(corpus, engine_.info()) {}

  Conformance hello() const {
    const std::vector<std::string> faults = faults_of_hello(engine_.info());
    return {"The hello is sound", faults.empty() ? Result::kKept : Result::kBroken,
            fmt::format("{}", fmt::join(faults, "\n"))};
  }

  Conformance unknown_option() const {
    Conformance outcome{"A hello with an unknown option gets a failure with `wrong_option`"};
    EngineChoice odd = choice_;
    odd.hello.options["no-such-option"] = "1";
    try {
      make_engine(odd)->info();
      outcome.detail = "it was accepted";
    } catch (const WrongOption&) {
      return outcome;
    } catch (const EngineUnavailable& error) {
      outcome.detail = error.what();
    }
    outcome.result = Result::kBroken;
    return outcome;
  }

  /// A case with no statement and no query tests only how tensors get in and out.
  Conformance rule(const Case& c) const {
    if (std::string missing = lacking(c, engine_.info()); !missing.empty())
      return {c.title, Result::kSkipped, "not declared: " + missing};
    if (!c.statements.empty() || !c.queries.empty()) return judged(c.title, c, 2);
    const Reply reply = engine_.run(c);
    if (reply.status != Status::kOk) return {c.title, Result::kBroken, printable(reply.message)};
    for (size_t i = 0; i < c.outputs.size(); ++i) {
      const Array& got = reply.outputs[i];
      const Input* sent = c.given(c.outputs[i]);
      if (sent == nullptr || same_bits(got, sent->value)) continue;
      return {
          c.title, Result::kBroken,
          fmt::format("{} came back as {}{} {{{}}}, in\n{}", c.name(sent->id), name_of(got.dtype),
                      to_text(got.shape), fmt::join(got.data, ", "), indented(show(c)))};
    }
    return {c.title};
  }

  /// Values alone, as a mapping that gives them is right whatever the derivatives are.
  Conformance mapping(const std::string& form) const {
    Conformance outcome{mapping_rule(form), Result::kSkipped};
    const uint64_t wanted = engine_.info().compiles ? kSamplesIfCompiled : kSamplesPerOp;
    const Op& op = *op_of(form);
    const DType complex = complex_type(finest_parts());
    const DType real = op.is(kGivesComplex) ? finest_parts() : finest_type();
    const bool has_complex = op.is(kComplex) && info().dtypes.contains(complex);
    for (uint64_t sample = 0, kept = 0; sample < 4 * wanted && kept < wanted; ++sample) {
      const bool is_complex_turn = op.is(kNeedsComplex) || (has_complex && sample % 2 == 1);
      std::optional<Case> c =
          probe_case(form, Mode::kReverse, is_complex_turn ? complex : real, sample);
      if (!c) continue;
      c->queries.clear();
      c->seeds.clear();
      Conformance one = judged(outcome.rule, *c, 1);
      if (one.result == Result::kBroken || one.result == Result::kKnownBug) return one;
      kept += one.result == Result::kKept ? 1 : 0;
      if (outcome.result == Result::kSkipped) outcome = std::move(one);
    }
    return outcome;
  }

  Conformance reproducer(const Case& c) const {
    Conformance outcome{"A request for a reproducer is answered"};
    try {
      if (engine_.reproducer(renamed(c), {.summary = "a check of the worker"}).source.empty())
        outcome.detail = "its source is empty";
    } catch (const EngineUnavailable& error) {
      outcome.detail = error.what();
    }
    if (!outcome.detail.empty()) outcome.result = Result::kBroken;
    return outcome;
  }

  const EngineInfo& info() const { return engine_.info(); }

  DType finest_type() const {
    const std::vector<DType> types = info().real_types();
    return types.empty() ? DType::kF64 : types.front();
  }

  /// Of its complex numbers, which may be narrower than its real ones.
  DType finest_parts() const {
    const std::set<DType>& types = info().dtypes;
    return types.contains(DType::kC64) && !types.contains(DType::kC128) ? DType::kF32
                                                                        : finest_type();
  }

 private:
  Conformance judged(const std::string& rule, const Case& c, int runs) const {
    for (int run = 0; run < runs; ++run) {
      const Verdict verdict = runner_.judge(c, Effort::kSuspects);
      if (!verdict.defect && verdict.outcome == Outcome::kPass) continue;
      if (!verdict.defect) return {rule, Result::kSkipped, verdict.reason};
      if (const auto finding = minimize(runner_, c, *verdict.defect)) {
        const CorpusBugs::Match match = bugs_.match(runner_, *finding);
        if (match.novelty == Novelty::kKnown) return {rule, Result::kKnownBug, match.entry};
      }
      return {rule, Result::kBroken,
              fmt::format("{}{}: {}\n{}", run > 0 ? "on its second run only, " : "",
                          name_of(verdict.defect->kind), headline(c, *verdict.defect),
                          indented(show(c)))};
    }
    return {rule};
  }

  const EngineChoice& choice_;
  Runner runner_;
  Engine& engine_;
  mutable CorpusBugs bugs_;
};

}  // namespace

std::string_view name_of(Conformance::Result result) {
  constexpr std::array kNames = {"ok", "WRONG", "skipped", "known bug"};
  return kNames.at(static_cast<size_t>(result));
}

bool check_conformance(const EngineChoice& choice, const Policy& policy,
                       const std::filesystem::path& rules, const Corpus& corpus,
                       const std::function<void(const Conformance&)>& report) {
  const Inspector inspector(choice, corpus);
  report(inspector.hello());
  report(inspector.unknown_option());
  const std::vector<std::filesystem::path> files = case_files({rules});
  const auto load = [&](const std::filesystem::path& file) {
    const Case c = load_case(file);
    const bool has_complex = types_of(c).contains(DType::kC128);
    return retyped(c, DType::kF64,
                   has_complex ? inspector.finest_parts() : inspector.finest_type());
  };
  for (const std::filesystem::path& file : files) report(inspector.rule(load(file)));
  report(inspector.reproducer(load(files.front())));
  bool has_judged = false;
  const auto check_mapping = [&](const std::string& form) {
    const Conformance outcome = inspector.mapping(form);
    has_judged |= outcome.result != Result::kSkipped;
    report(outcome);
  };
  for (const Op& op : op_table()) {
    if (policy.ops[op.index].weight == 0) continue;
    if (inspector.info().ops.contains(op.name)) {
      check_mapping(op.name);
    } else if (policy.ops_are_chosen) {
      report({mapping_rule(op.name), Result::kSkipped, "not declared: " + op.name});
    }
    if (op.is(kInPlace) && inspector.info().in_place_ops.contains(op.name))
      check_mapping(form_of(op, true));
  }
  return has_judged;
}

}  // namespace gradfuzz
