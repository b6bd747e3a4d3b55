#include "generators/search/points.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace gradfuzz {
namespace {

uint64_t corners_of(const Statement& call, const Interpreter& run) {
  uint64_t corners = 0;
  int64_t next = 2;
  const auto note = [&](int64_t which, int64_t among) {
    corners |= uint64_t{1} << (next + which) % 64;
    next += among;
  };
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const ValueId id = call.operands[i];
    if (call.op->operand(i).optional) note(id == kAbsent ? 0 : 1, 2);
    if (id == kAbsent) continue;
    corners |= (run.value(id).shape.empty() ? 1 : 0) | (run.value(id).size() == 0 ? 2 : 0);
  }
  for (size_t i = 0; i < call.attributes.size(); ++i) {
    const Attribute& value = call.attributes[i];
    const AttributeSpec& spec = call.op->attributes[i];
    if (const auto* choice = std::get_if<std::string>(&value)) {
      note(std::ranges::find(spec.choices, *choice) - spec.choices.begin(),
           std::ssize(spec.choices));
      continue;
    }
    const auto* whole = std::get_if<int64_t>(&value);
    const auto* real = std::get_if<double>(&value);
    const auto* list = std::get_if<Ints>(&value);
    const bool negative = (whole != nullptr && *whole < 0) || (real != nullptr && *real < 0) ||
                          (list != nullptr && !list->empty() && std::ranges::min(*list) < 0);
    note(value == spec.usual ? 0 : (negative ? 1 : 2), 3);
  }
  return corners;
}

int64_t count_long_axes(const Shape& shape) {
  return std::ranges::count_if(shape, [](int64_t length) { return length > 1; });
}

/// Whether its elements really lie in another order than a packed tensor's.
bool is_channels_last(const Input& input) {
  const Shape& shape = input.value.shape;
  return input.layout == Layout::kChannelsLast && shape.size() > 2 && shape[1] > 1 &&
         count_long_axes({shape.begin() + 2, shape.end()}) > 0;
}

/// Of the first matrix. Only rows that are multiples of the first count as singular.
uint16_t matrix_class(const Tensor& x) {
  const int64_t n = x.rank() < 2 ? 0 : x.shape.back();
  if (n < 2 || x.shape[x.rank() - 2] != n || x.size() == 0) return 0;
  const auto at = [&](int64_t row, int64_t column) { return x.data[row * n + column].value(); };
  bool identity = true;
  bool singular = true;
  for (int64_t i = 0; i < n * n; ++i) {
    identity &= x.data[i].value() == (i % (n + 1) == 0 ? 1 : 0);
    singular &= at(0, i / n) * at(n - 1, i % n) == at(0, i % n) * at(n - 1, i / n);
  }
  return (identity ? Point::kIdentity : 0) | (singular ? Point::kSingular : 0);
}

uint16_t value_classes(const Tensor& x) {
  uint16_t classes = matrix_class(x);
  for (int64_t i = 0; i < x.size(); ++i) {
    const double size = std::abs(x.data[i].value());
    if (i > 0 && x.data[i].value() == x.data[i - 1].value()) classes |= Point::kTie;
    if (size < 1e-3) classes |= size == 0 ? Point::kZero : Point::kTiny;
    if (std::abs(size - 1) < 1e-3) classes |= size == 1 ? Point::kOne : Point::kNearOne;
    if (size > 10) classes |= std::isinf(size) ? Point::kMasked : Point::kHuge;
  }
  return classes;
}

}  // namespace

class PointRecorder::Survey {
 public:
  explicit Survey(const Case& c) : case_(c), makers_(c.id_count()) {
    note_blocks(c.statements, 0);
    for (const Query& query : c.queries) {
      if (query.kind != Query::Kind::kUpdate) mode_ = std::max(mode_, mode_of(c, query));
    }
  }

  void watch(const Interpreter& run, const Statement& call) {
    run_ = &run;
    note(call);
  }

  /// Follows storages, which errs only by counting an unused view of what is used.
  std::vector<Point> queried_points() const {
    if (uses_.empty()) return {};
    std::set<int32_t> reached = storages(&Query::wrt);
    std::vector<bool> is_reached;
    for (const Use& use : uses_) {
      is_reached.push_back(
          std::ranges::any_of(use.reads, [&](int32_t read) { return reached.contains(read); }));
      if (is_reached.back()) reached.insert(use.writes.begin(), use.writes.end());
    }
    std::set<int32_t> needed = storages(&Query::of);
    std::vector<Point> points;
    for (size_t i = uses_.size(); i-- > 0;) {
      const Use& use = uses_[i];
      if (std::ranges::none_of(use.writes, [&](int32_t one) { return needed.contains(one); }))
        continue;
      needed.insert(use.reads.begin(), use.reads.end());
      if (is_reached[i]) points.push_back(use.point);
    }
    return points;
  }

 private:
  struct Use {
    Point point;
    std::vector<int32_t> reads;
    std::vector<int32_t> writes;
  };

  void note_blocks(const std::vector<Statement>& statements, uint8_t context) {
    for (const Statement& statement : statements) {
      if (context != 0) contexts_[&statement] = context;
      const bool branches = statement.kind == Statement::Kind::kIf;
      for (const Block& block : statement.blocks)
        note_blocks(block.statements, context | (branches ? Point::kInBranch : Point::kInLoop));
    }
  }

  std::set<int32_t> storages(ValueIds Query::* side) const {
    std::set<int32_t> found;
    for (const Query& query : case_.queries) {
      for (const ValueId id : query.*side) {
        if (query.kind != Query::Kind::kUpdate && case_.producer(id) == nullptr &&
            std::ranges::count(case_.seeds, id, &Input::id) == 0) {
          found.insert(run_->value(id).storage);
        }
      }
    }
    return found;
  }

  static void note_layout(const Input& given, Point& point) {
    point.layouts |= 1 << static_cast<int>(given.layout);
  }

  void note_operand(ValueId id, Point& point) const {
    const Value& value = run_->value(id);
    const Input* input = case_.given(id);
    const bool has_gaps = std::ranges::adjacent_find(value.cells, [](int32_t a, int32_t b) {
                            return b != a + 1;
                          }) != value.cells.end();
    const bool strided = has_gaps || (input != nullptr && input->layout != Layout::kContiguous);
    point.arrangements |=
        value.overlapping ? Point::kOverlapping : (strided ? Point::kStrided : Point::kPacked);
    if (input != nullptr && is_channels_last(*input)) point.arrangements |= Point::kChannelsLast;
    if (!is_complex(point.dtype)) point.dtype = value.dtype;
    if (input == nullptr) point.contexts &= ~Point::kOnInputs;
    if (point.feeder == nullptr) point.feeder = makers_[id];
    if (makers_[id] != nullptr && makers_[id]->is(kView)) point.contexts |= Point::kThroughView;
    const auto written = written_through_.find(value.storage);
    if (written != written_through_.end() && written->second != id)
      point.contexts |= Point::kOnWrittenBase;
    for (const Query& query : case_.queries) {
      if (query.kind == Query::Kind::kUpdate && query.wrt[0] == id)
        point.contexts |= Point::kBeforeUpdate;
    }
  }

  void note(const Statement& call) {
    Use& use = uses_.emplace_back();
    Point& point = use.point;
    point = {.op = call.op, .corners = corners_of(call, *run_), .mode = mode_};
    point.contexts = contexts_[&call] | Point::kOnInputs;
    Tensor previous;
    for (const ValueId id : call.operands) {
      if (id == kAbsent) continue;
      use.reads.push_back(run_->value(id).storage);
      point.elements = std::max(point.elements, run_->value(id).size());
      if (const Input* input = case_.given(id)) note_layout(*input, point);
      if (!is_floating(run_->value(id).dtype)) continue;
      note_operand(id, point);
      if (std::ranges::count(call.operands, id) > 1) point.contexts |= Point::kOwnOperand;
      if (run_->is_hollow(id)) continue;
      Tensor x = run_->read(id);
      point.values |= value_classes(x);
      if (x.size() > 0 &&
          std::ranges::equal(x.data, previous.data, {}, &Scalar::value, &Scalar::value))
        point.values |= Point::kEqualOperands;
      previous = std::move(x);
    }
    if (point.values == 0) point.values = Point::kOrdinary;
    if (call.kind == Statement::Kind::kInPlace) {
      point.contexts |= Point::kAsWrite;
      use.writes.push_back(use.reads.front());
      const Op* maker = makers_[call.operands[0]];
      if (maker != nullptr && maker->is(kView))
        written_through_[use.reads.front()] = call.operands[0];
    }
    const ValueId first = call.results.empty() ? call.operands[0] : call.results[0];
    point.long_axes =
        static_cast<uint8_t>(std::min(count_long_axes(run_->value(first).shape),
                                      count_long_axes(run_->value(call.operands[0]).shape)));
    for (const ValueId id : call.results) {
      use.writes.push_back(run_->value(id).storage);
      makers_[id] = call.op;
      point.elements = std::max(point.elements, run_->value(id).size());
      for (const Query& query : case_.queries) {
        const size_t at = position_of(query.of, id);
        if (query.is_reverse() && at < query.of.size())
          note_layout(*case_.given(query.seeds[at]), point);
      }
    }
    point.is_threaded = case_.threads > 1;
  }

  const Case& case_;
  const Interpreter* run_ = nullptr;
  Mode mode_ = Mode::kReverse;
  std::map<const Statement*, uint8_t> contexts_;
  std::vector<const Op*> makers_;
  std::vector<Use> uses_;
  /// By storage, the view through which it was last written.
  std::map<int32_t, ValueId> written_through_;
};

PointRecorder::PointRecorder(const Case& c) : survey_(std::make_shared<Survey>(c)) {}

Interpreter::Watcher PointRecorder::watcher() const {
  return [survey = survey_](const Interpreter& run, const Statement& call) {
    survey->watch(run, call);
  };
}

std::vector<Point> PointRecorder::points() const { return survey_->queried_points(); }

std::vector<Point> points_of(const Case& c) {
  const PointRecorder recorder(c);
  Interpreter run(c, recorder.watcher());
  for (const Input& input : c.inputs) run.bind(input);
  for (const Statement& statement : c.statements) run.execute(statement);
  return recorder.points();
}

}  // namespace gradfuzz
