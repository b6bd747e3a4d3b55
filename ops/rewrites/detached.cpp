#include "ops/rewrites/detached.h"

#include "ops/table/plugin_ops.h"

namespace gradfuzz {

ValueIds cut_detached(Case& c) {
  ValueIds cut;
  for (Statement& call : c.statements) {
    for (size_t k = 0; k < call.results.size(); ++k) {
      if (!is_detached(*call.op, k)) continue;
      cut.push_back(call.results[k]);
      // A call that has other results stays.
      if (!call.op->is(kDetaches)) call.results[k] = c.fresh('v');
    }
  }
  std::erase_if(c.statements, [](const Statement& call) { return call.op->is(kDetaches); });
  return cut;
}

}  // namespace gradfuzz
