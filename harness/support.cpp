#include "harness/support.h"

#include <algorithm>

#include "generators/generate.h"

namespace gradfuzz {
namespace {

constexpr uint64_t kSamples = 2;

bool lacks(const Reply& reply) {
  return reply.status == Status::kUnsupported ||
         std::ranges::count(reply.queries, Status::kUnsupported, &QueryReply::status) > 0;
}

Modes probe(const Op& op, bool in_place, Engine& engine) {
  const EngineInfo& info = engine.info();
  if (!(in_place ? info.in_place_ops : info.ops).contains(op.name)) return 0;
  Policy lone;
  lone.restrict_to({&op});
  lone.statements = 1;
  lone.mutation = in_place ? 1 : 0;
  lone.unused_input = lone.intermediates = lone.special_values = lone.kink_if_alone = 0;
  lone.constants = lone.long_axis = lone.empty_axis = lone.layouts = lone.risky_write = 0;
  Modes supported = 0;
  for (const Mode mode : info.modes) {
    Policy in_mode = lone;
    in_mode.restrict_to(bit(mode));
    // A crash or an error is not a gap. It is left in, for the campaign to report.
    bool lacking = false;
    for (uint64_t sample = 0; sample < kSamples && !lacking; ++sample) {
      const Reply reply = engine.run(generate(in_mode, op.index, sample));
      lacking = lacks(reply);
      if (reply.status == Status::kHang) return kAllModes;
    }
    if (!lacking) supported |= bit(mode);
  }
  return supported;
}

}  // namespace

Policy within_support(Policy policy, Engine& engine) {
  Modes offered = 0;
  for (const Mode mode : engine.info().modes) offered |= bit(mode);
  policy.restrict_to(offered);
  for (const Op& op : op_table()) {
    OpPolicy& entry = policy.ops[op.index];
    if (entry.weight == 0) continue;
    entry.modes &= probe(op, false, engine) & offered;
    if (entry.in_place_modes != 0) entry.in_place_modes &= probe(op, true, engine) & offered;
  }
  return policy;
}

}  // namespace gradfuzz
