#include "harness/triage/corpus_bugs.h"

#include <algorithm>

#include "engines/protocol/fit.h"
#include "harness/reducer/refit.h"
#include "harness/triage/recurrence.h"
#include "harness/triage/stages.h"
#include "ops/ir/features.h"

namespace gradfuzz {
namespace {

/// A bug that shows one time in two is seen in this many runs 15 times in 16.
constexpr int kReplays = 4;

/// A title covers the same ops under further conditions. One without ops covers no wrong number of
/// a named op, since nothing would tie the two together.
bool has_title_for(const CorpusEntry& entry, const Finding& finding) {
  const bool needs_ops = finding.defect.has_element() && !finding.identity.culprits.empty();
  const std::vector<Identity> titles = finding.identity.generalizations();
  return std::ranges::any_of(titles, [&](const Identity& title) {
    return !(needs_ops && title.culprits.empty()) &&
           std::ranges::count(entry.same_bug, title.text()) > 0;
  });
}

/// The same wild access could then be behind both.
bool only_one_crashes(const Defect& a, const Defect& b) {
  return (a.kind == Defect::Kind::kCrash) != (b.kind == Defect::Kind::kCrash);
}

}  // namespace

CorpusBugs::CorpusBugs(const Corpus& corpus, const EngineInfo& engine) : engine_(engine) {
  const auto is_of_framework = [&](const Expectation& e) {
    return e.outcome == Outcome::kFail && framework_of(e.engine) == framework_of(engine.name);
  };
  for (const CorpusEntry& entry : corpus.entries()) {
    if (std::ranges::none_of(entry.expected, is_of_framework)) continue;
    add(entry, nullptr);
    for (const CorpusForm& form : entry.forms) add(entry, &form);
  }
}

void CorpusBugs::add(const CorpusEntry& entry, const CorpusForm* form) {
  const Case c =
      fitted(load_case(form != nullptr ? entry.file_of(*form) : entry.case_file()), engine_);
  std::optional<Defect> seen = form != nullptr ? form->seen : std::nullopt;
  for (const Expectation& e : entry.expected) {
    if (form == nullptr && e.seen && (!seen || &e == entry.expectation(engine_))) seen = e.seen;
  }
  forms_.emplace_back(
      &entry, form, seen, c,
      Precondition(
          c, telling_culprits(c, evident_culprits(c).value_or(std::vector<std::string>()), engine_),
          seen.value_or(Defect()).kind));
}

EngineInfo CorpusBugs::at_stage(const std::string& stage) const {
  return {engine_.name, stage.empty() ? engine_.version : "", engine_.device};
}

const KnownBug* CorpusBugs::replayed(const Runner& runner, Form& form,
                                     const std::string& stage) const {
  const std::scoped_lock lock(form.mutex);
  if (form.bugs.contains(stage)) return form.bugs.at(stage).get();
  Case c = form.c;
  c.stage = stage;
  const Trace trace(c);
  const std::optional<Defect>& seen = form.seen;
  std::optional<Defect> defect;
  for (int run = 0; run < kReplays && !defect; ++run) {
    // It may show only on the first call of a compiled program.
    if (run == 1 && seen && seen->varies) runner.engine().restart();
    defect = defect_for(seen.value_or(Defect()), runner, trace, Effort::kQuick);
  }
  if (defect && seen && only_one_crashes(*defect, *seen)) {
    defect = prefer_recorded(runner, c, *defect,
                             [&](const Defect& now) { return is_same_manner(now, *seen); });
  }
  std::unique_ptr<KnownBug> bug;
  if (defect && (form.form == nullptr ? form.entry->has_seen(*defect, at_stage(stage))
                                      : seen && repeats(*defect, *seen))) {
    defect->varies = seen && seen->varies;
    bug = std::make_unique<KnownBug>(c, *defect,
                                     telling_culprits(c, culprits_of(runner, c, *defect), engine_));
  }
  return (form.bugs[stage] = std::move(bug)).get();
}

/// An entry of version 1 may hold a case that is not minimal, and has only titles for other forms.
bool CorpusBugs::names(const CorpusEntry& entry, const Finding& finding,
                       const KnownBug& bug) const {
  const Defect& defect = finding.defect;
  const bool is_comparable = defect.has_element() && bug.defect().has_element();
  if (is_comparable && severity_of(defect) != severity_of(bug.defect())) return false;
  return has_title_for(entry, finding) || is_same_manner(defect, bug.defect());
}

bool CorpusBugs::Form::may_explain(const Case& failing, const Defect& defect) const {
  const bool has_its_words = seen && !defect.has_element() && is_same_manner(defect, *seen);
  return (has_its_words || !precondition.culprits().empty()) &&
         precondition.holds_for(failing, defect);
}

bool CorpusBugs::may_explain(const Case& c, const Defect& defect) const {
  return std::ranges::any_of(forms_, [&](const Form& form) { return form.may_explain(c, defect); });
}

const KnownBug* CorpusBugs::explaining(const Runner& runner, const Case& c, const Defect& defect) {
  for (Form& form : forms_) {
    // A replay is not worth its cost for a bug that has been wrong in another way.
    if (!form.seen || !is_same_manner(defect, *form.seen)) continue;
    const bool may_miss_update =
        Features(form.c).has(Feature::kUpdate) && form.precondition.holds_for(c, defect);
    if (!may_miss_update && !form.may_explain(c, defect)) continue;
    const KnownBug* bug = replayed(runner, form, c.stage);
    if (bug != nullptr && bug->explains(runner, c, defect)) return bug;
  }
  return nullptr;
}

CorpusBugs::Match CorpusBugs::match(const Runner& runner, const Finding& finding) {
  Match found = match_defect(runner, finding);
  if (found.bug != nullptr || finding.defect.kind == Defect::Kind::kHang) return found;
  std::vector<Defect> other_endings;
  for (const Form& form : forms_) {
    if (form.seen && only_one_crashes(finding.defect, *form.seen) &&
        !form.precondition.culprits().empty() &&
        form.precondition.holds_for(finding.minimized, finding.defect))
      other_endings.push_back(*form.seen);
  }
  if (other_endings.empty()) return found;
  const auto is_recorded = [&](const Defect& now) {
    return std::ranges::any_of(other_endings,
                               [&](const Defect& seen) { return is_same_manner(now, seen); });
  };
  Finding elsewhere = finding;
  elsewhere.defect = prefer_recorded(runner, finding.minimized, finding.defect, is_recorded);
  return is_recorded(elsewhere.defect) ? match_defect(runner, elsewhere) : found;
}

CorpusBugs::Match CorpusBugs::match_defect(const Runner& runner, const Finding& finding) {
  const auto is_named = [&](const Form& form) {
    const auto has_id = [&](const Expectation& e) {
      return !e.seen && e.engine == engine_.name && e.finding == finding.identity.id();
    };
    return form.form == nullptr && (std::ranges::any_of(form.entry->expected, has_id) ||
                                    has_title_for(*form.entry, finding));
  };
  // A replay of a crash costs a worker, so it is made only for a crash.
  const auto is_fatal = [](const Defect& defect) {
    return defect.kind == Defect::Kind::kCrash || defect.kind == Defect::Kind::kHang;
  };
  const auto is_too_dear = [&](const Form& form) {
    const std::optional<Defect>& seen = form.seen;
    return seen && (is_fatal(*seen) || engine_.compiles) && form.precondition.culprits().empty() &&
           !is_same_manner(finding.defect, *seen);
  };
  std::vector<Form*> candidates;
  for (Form& form : forms_) {
    if (is_named(form) ||
        (form.precondition.holds_for(finding.minimized, finding.defect) && !is_too_dear(form)))
      candidates.push_back(&form);
  }
  // Where two bugs of one op could each explain it, the nearer one does.
  const std::optional<Mode> mode = mode_of(finding.minimized, finding.defect);
  std::ranges::stable_sort(candidates, std::greater(), [&](const Form* form) {
    return std::tuple(!form->precondition.culprits().empty(), mode_of(form->c, Defect()) == mode,
                      form->precondition.size());
  });
  Match best;
  for (Form* form : candidates) {
    const KnownBug* bug = replayed(runner, *form, finding.minimized.stage);
    if (bug == nullptr || !(bug->explains(runner, finding) ||
                            (is_named(*form) && names(*form->entry, finding, *bug))))
      continue;
    const Expectation* here = form->entry->expectation(at_stage(finding.minimized.stage));
    // An engine may never have had the bug in the entry's own case, and have it in another form.
    const bool is_back = here != nullptr && here->outcome == Outcome::kPass &&
                         (form->form == nullptr || form->entry->fails_on(engine_.name));
    if (!is_back || best.bug == nullptr)
      best = {is_back ? Novelty::kRegressed : Novelty::kKnown, form->entry->name(), bug};
    if (!is_back) break;
  }
  return best;
}

}  // namespace gradfuzz
