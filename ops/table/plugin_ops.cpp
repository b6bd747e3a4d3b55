#include "ops/table/plugin_ops.h"

#include <map>

#include "ops/ir/case.h"

namespace gradfuzz {
namespace {

std::map<size_t, PluginOp>& by_index() {
  static std::map<size_t, PluginOp> all;
  return all;
}

}  // namespace

PluginOp& add_plugin_op(const Op& op) { return by_index()[op.index]; }

const PluginOp* plugin_of(const Op& op) {
  if (!op.is(kAdded)) return nullptr;
  const auto found = by_index().find(op.index);
  return found == by_index().end() ? nullptr : &found->second;
}

bool has_plugin_op(const Case& c) {
  bool found = false;
  for_each_statement(c.statements, [&](const Statement& call) {
    found |= !call.is_control() && plugin_of(*call.op) != nullptr;
  });
  return found;
}

bool is_detached(const Op& op, size_t result) {
  const PluginOp* plugin = plugin_of(op);
  return plugin != nullptr ? plugin->detached.contains(result) : op.is(kDetaches);
}

}  // namespace gradfuzz
