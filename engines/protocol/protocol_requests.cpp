#include "engines/protocol/protocol.h"
#include "ops/format/case_json.h"
#include "ops/format/json.h"
#include "ops/format/json_text.h"

namespace gradfuzz {
namespace {

Json tagged(const Array& array, const char* key, Json tag, Blob& blob) {
  Json json = array_to_json(array, &blob);
  json[key] = std::move(tag);
  return json;
}

Json derivation_to_json(const Derivation& derivation, Blob& blob) {
  Json terms = Json::array();
  for (const Difference& term : derivation.terms) {
    Json weights = Json::array();
    for (const auto& [output, array] : term.weights)
      weights.push_back(tagged(array, "output", output, blob));
    Json moves = Json::array();
    for (const Move& move : term.moves) {
      Json inputs = Json::array();
      for (const auto& [id, array] : move.inputs) {
        inputs.push_back(tagged(array, "name", derivation.program.name(id), blob));
      }
      moves.push_back({{"step", move.step}, {"inputs", inputs}});
    }
    terms.push_back({{"weights", weights}, {"moves", moves}});
  }
  return {{"program", case_to_json(derivation.program, &blob)},
          {"rewritten", derivation.rewritten},
          {"terms", terms}};
}

ValueId id_named(const Case& c, const Json& name) {
  for (ValueId id = 0; id < static_cast<ValueId>(c.id_count()); ++id) {
    if (c.name(id) == as_string(name)) return id;
  }
  reject("the case has no {}", name.dump());
}

Derivation derivation_from_json(const Json& json, Blob& blob) {
  Derivation derivation{
      field(json, "program", [&](const Json& item) { return case_from_json(item, &blob); }),
      field(json, "rewritten", as_bool)};
  const auto read_weight = [&](const Json& item) {
    return std::pair(static_cast<size_t>(field(item, "output", as_integer)),
                     array_from_json(item, &blob));
  };
  const auto read_input = [&](const Json& item) {
    const auto as_id = [&](const Json& name) { return id_named(derivation.program, name); };
    return std::pair(field(item, "name", as_id), array_from_json(item, &blob));
  };
  const auto read_move = [&](const Json& item) {
    return Move{field(item, "step", as_real), list_field(item, "inputs", read_input)};
  };
  derivation.terms = list_field(json, "terms", [&](const Json& item) {
    return Difference{list_field(item, "weights", read_weight),
                      list_field(item, "moves", read_move)};
  });
  return derivation;
}

Claim claim_from_json(const Json& json, const Case& c, Blob& blob) {
  Claim claim;
  claim.check =
      field(json, "check", [](const Json& item) { return as_named<Claim::Check>(item, 4); });
  claim.summary = field(json, "summary", as_string);
  claim.subject =
      field_or(json, "subject", [&](const Json& name) { return id_named(c, name); }, kAbsent);
  claim.element = field(json, "element", as_integer);
  claim.expected = field(json, "expected", as_real);
  claim.tolerance = field(json, "tolerance", as_real);
  claim.shape = list_field(json, "shape", as_integer);
  claim.dtype = field(json, "dtype", as_dtype);
  claim.seconds = field(json, "seconds", as_real);
  claim.runs = static_cast<int>(field(json, "runs", as_integer));
  claim.may_refuse = field(json, "may_refuse", as_bool);
  if (json.contains("derivation")) {
    claim.derivation = field(json, "derivation",
                             [&](const Json& item) { return derivation_from_json(item, blob); });
  }
  return claim;
}

Hello hello_from_json(const Json& json) {
  if (field(json, "protocol", as_integer) != kProtocolVersion) {
    reject("this worker speaks protocol {}", kProtocolVersion);
  }
  return {field(json, "engine", as_string), field(json, "device", as_string),
          field(json, "options", as_string_map)};
}

Frame case_request(const std::string& type, const Case& c) {
  Frame frame{.blob = Blob::borrowing()};
  JsonText out;
  out.object([&] {
    out.key("type").text(type);
    write_case(out.key("case"), c, &frame.blob);
  });
  frame.text = out.take();
  return frame;
}

Json claim_request(const char* type, const Case& c, const Claim& claim, Blob& blob) {
  Json json = {{"check", name_of(claim.check)},
               {"summary", claim.summary},
               {"element", claim.element},
               {"expected", real_to_json(claim.expected)},
               {"tolerance", real_to_json(claim.tolerance)},
               {"shape", claim.shape},
               {"dtype", name_of(claim.dtype)},
               {"seconds", claim.seconds},
               {"runs", claim.runs},
               {"may_refuse", claim.may_refuse}};
  if (claim.subject != kAbsent) json["subject"] = c.name(claim.subject);
  if (claim.derivation) json["derivation"] = derivation_to_json(*claim.derivation, blob);
  return {{"type", type}, {"case", case_to_json(c, &blob)}, {"claim", json}};
}

}  // namespace

Frame encode(const Hello& hello) {
  const Json json = {{"type", "hello"},
                     {"protocol", kProtocolVersion},
                     {"engine", hello.engine},
                     {"device", hello.device},
                     {"options", hello.options}};
  return {compact(json)};
}

Frame encode(const Case& c) { return case_request("run", c); }

Frame encode_large_run(const Case& c) { return case_request("run-large", c); }

Frame encode_probe(const Case& c) { return case_request("probe", c); }

Frame encode(const Case& c, const Claim& claim) {
  Frame frame;
  frame.text = compact(claim_request("reproducer", c, claim, frame.blob));
  return frame;
}

Frame encode(const Case& c, const Claim& claim, const Sighting& sighting) {
  Frame frame;
  Json request = claim_request("snippet", c, claim, frame.blob);
  request["defect"] = {{"kind", sighting.kind},
                       {"message", sighting.message},
                       {"engine", sighting.value ? real_to_json(*sighting.value) : Json()}};
  request["shapes"] = sighting.shapes;
  frame.text = compact(request);
  return frame;
}

Request decode_request(Frame frame) {
  // The harness wrote this text, so it needs none of the guards that a file or a reply does.
  const Json json = Json::parse(frame.text);
  const std::string type = field(json, "type", as_string);
  if (type == "hello") return hello_from_json(json);
  Case c = field(json, "case", [&](const Json& item) { return case_from_json(item, &frame.blob); });
  if (type == "run") return c;
  if (type == "run-large") return LargeRunRequest{std::move(c)};
  if (type != "reproducer") reject("unknown request {}", type);
  Claim claim =
      field(json, "claim", [&](const Json& item) { return claim_from_json(item, c, frame.blob); });
  return ReproducerRequest{std::move(c), std::move(claim)};
}

}  // namespace gradfuzz
