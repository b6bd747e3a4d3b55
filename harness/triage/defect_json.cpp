#include "harness/triage/defect_json.h"

#include "harness/triage/identity.h"

namespace gradfuzz {

Json manner_to_json(const Defect& defect) {
  Json json = {{"kind", name_of(defect.kind)}};
  if (is_raised(defect.kind)) json["message"] = gist_of(defect.message);
  if (!defect.has_element()) return json;
  json["engine"] = defect.engine ? real_to_json(*defect.engine) : Json();
  json["exact"] = {{"value", real_to_json(defect.exact.value)},
                   {"error", real_to_json(defect.exact.error)}};
  if (defect.precision != DType::kF64) json["dtype"] = name_of(defect.precision);
  if (defect.scale != 0) json["scale"] = real_to_json(defect.scale);
  if (defect.varies) json["varies"] = true;
  if (defect.is_sampled) json["sampled"] = true;
  return json;
}

Defect defect_from_json(const Json& json) {
  Defect defect{
      field(json, "kind",
            [](const Json& kind) { return as_named<Defect::Kind>(kind, Defect::kKindCount); }),
      field_or(json, "message", as_string, std::string())};
  if (!defect.has_element()) return defect;
  defect.engine = field(json, "engine", [](const Json& number) {
    return number.is_null() ? std::nullopt : std::optional(as_real(number));
  });
  defect.exact = field(json, "exact", [](const Json& ball) {
    return Ball(field(ball, "value", as_real), field(ball, "error", as_real));
  });
  const auto as_type = [](const Json& name) { return as_named<DType>(name, kRealTypes.size()); };
  defect.precision = field_or(json, "dtype", as_type, DType::kF64);
  defect.scale = field_or(json, "scale", as_real, 0.0);
  defect.varies = field_or(json, "varies", as_bool, false);
  defect.is_sampled = field_or(json, "sampled", as_bool, false);
  return defect;
}

std::string manner_tag(const Defect& defect) {
  const std::string_view severity = name_of(severity_of(defect));
  if (defect.kind == Defect::Kind::kException)
    return fmt::format("{}/{}", severity, short_hash(gist_of(defect.message)));
  const double error = defect.has_element() ? relative_error(defect) : 0;
  return error > 0 ? fmt::format("{}/{:.0e}", severity, error) : std::string(severity);
}

bool fits_tag(const Defect& defect, const std::string& tag) {
  const std::string own = manner_tag(defect);
  const size_t start = own.find('/') + 1;
  if (start == 0 || !defect.has_element() || !tag.starts_with(own.substr(0, start)))
    return own == tag;
  return is_same_size(relative_error(defect), std::strtod(tag.c_str() + start, nullptr),
                      severity_of(defect), false);
}

}  // namespace gradfuzz
