#include <algorithm>

#include "ops/table/families/losses.h"

namespace gradfuzz {
namespace {

constexpr Want kRows{.min_rank = 2, .max_rank = 2, .non_empty = true};
constexpr OperandSpec kClasses{"target", Role::kIndex};
constexpr int64_t kNoClass = -100;

/// Checks the input, and returns the length of its second axis.
int64_t class_count(C c, int64_t max_rank = 2) {
  expect_rank(c[0], "input", 2, max_rank);
  if (c[0].size() == 0) reject("the input must not be empty");
  return c[0].shape[1];
}

Scalars row_of(const Tensor& x, int64_t row) {
  return Scalars(x.data).subspan(row * x.shape.back(), x.shape.back());
}

Tensor log_probabilities(const Tensor& logits, int64_t axis) {
  return map_lanes(logits, {axis}, [](std::span<Scalar> lane) {
    const Scalar total = log_sum_exp(lane);
    for (Scalar& x : lane) x = x - total;
  });
}

Tensor likelihood_loss(C c, bool from_logits, double smoothing) {
  const int64_t classes = class_count(c, 3);
  if (!(smoothing >= 0 && smoothing <= 1)) reject("label_smoothing must lie between 0 and 1");
  Shape shape = c[0].shape;
  shape.erase(shape.begin() + 1);
  expect_shape(c[1], "target", shape);
  const Tensor weight = weight_or_ones(c, 2, {classes});
  Tensor logs = from_logits ? log_probabilities(c[0], 1) : c[0];
  if (logs.rank() == 3) logs = permuted(logs, {0, 2, 1});

  Tensor losses(shape);
  const int64_t ignored = c.integer("ignore_index");
  expect_indices(c[1], classes, c[1].indices.least == static_cast<double>(ignored) ? ignored : 0);
  Scalar total_weight = 0.0;
  for (int64_t i = 0; i < std::ssize(losses.data); ++i) {
    if (c[1].data[i].value() == static_cast<double>(ignored)) continue;
    const int64_t target = index_below(c[1].data[i], classes);
    const Scalars row = row_of(logs, i);
    Scalar term = (smoothing - 1) * weight.data[target] * row[target];
    for (int64_t k = 0; smoothing > 0 && k < classes; ++k) {
      term = term - smoothing / static_cast<double>(classes) * weight.data[k] * row[k];
    }
    losses.data[i] = term;
    total_weight = total_weight + weight.data[target];
  }
  return reduced_loss(losses, c, total_weight);
}

void draw_likelihood(Draw& d) {
  Shape shape = d.operand({.min_rank = 2, .max_rank = 3, .non_empty = true});
  const int64_t classes = shape[1];
  shape.erase(shape.begin() + 1);
  const int64_t ignored = d.chance(0.7) ? kNoClass : d.integer(-1, classes);
  Ints targets = d.repeating(element_count(shape), classes);
  if (d.chance(0.3)) targets[d.integer(0, std::ssize(targets) - 1)] = ignored;
  d.indices(shape, targets);
  draw_loss_weight(d, {classes});
  d.set("ignore_index", ignored);
}

Tensor multi_margin(C c) {
  const int64_t classes = class_count(c);
  if (c.at_least("p", 1) > 2) reject("p must be 1 or 2");
  expect_shape(c[1], "target", {c[0].shape[0]});
  const Tensor weight = weight_or_ones(c, 2, {classes});
  expect_indices(c[1], classes);
  if (Hollow::is_on()) return hollow_sums(c[1].shape, classes);
  Tensor losses(c[1].shape);
  for (int64_t i = 0; i < losses.size(); ++i) {
    const int64_t target = index_below(c[1].data[i], classes);
    const Scalars row = row_of(c[0], i);
    Scalar total = 0.0;
    for (int64_t k = 0; k < classes; ++k) {
      if (k == target) continue;
      const Scalar excess = hinge(c.real("margin") - row[target] + row[k]);
      total = total + (c.integer("p") == 1 ? excess : excess * excess);
    }
    losses.data[i] = weight.data[target] * total / static_cast<double>(classes);
  }
  return losses;
}

void draw_multi_margin(Draw& d) {
  const Shape shape = d.operand(kRows);
  d.indices({shape[0]}, d.repeating(shape[0], shape[1]));
  draw_loss_weight(d, {shape[1]});
  d.set("p", d.integer(1, 2));
  d.set("margin", d.one_of({1.0, 0.5, 2.0, 0.0}));
}

Tensor multilabel_soft_margin(C c) {
  const Tensor weight = weight_or_ones(c, 2, {class_count(c)});
  expect_shape(c[1], "target", c[0].shape);
  const auto term = [](X x, X t, X w) { return w * (t * softplus(-x) + (1.0 - t) * softplus(x)); };
  return reduce(map(term, c[0], c[1], weight), {1}, false, mean);
}

void draw_multilabel_soft_margin(Draw& d) {
  const Shape shape = d.operand(kRows);
  d.shaped_operand(shape, d.chance(0.7) ? Domain::kProbability : Domain::kAny);
  draw_loss_weight(d, {shape[1]});
}

/// The classes of a row up to its first -1.
Ints labels_in(Scalars row) {
  Ints labels;
  for (X label : row)
    labels.push_back(label.value() == -1 ? -1 : index_below(label, std::ssize(row)));
  labels.erase(std::ranges::find(labels, -1), labels.end());
  return labels;
}

Tensor multilabel_margin(C c) {
  const int64_t classes = class_count(c);
  expect_shape(c[1], "target", c[0].shape);
  expect_indices(c[1], classes, -1);
  if (Hollow::is_on()) return hollow_sums({c[0].shape[0]}, classes * classes);
  Tensor losses({c[0].shape[0]});
  for (int64_t i = 0; i < losses.size(); ++i) {
    const Ints labels = labels_in(row_of(c[1], i));
    std::vector<bool> is_label(classes);
    for (const int64_t label : labels) is_label[label] = true;
    const Scalars row = row_of(c[0], i);
    Scalar total = 0.0;
    for (int64_t k = 0; k < classes; ++k) {
      if (is_label[k]) continue;
      for (const int64_t label : labels) total = total + hinge(1.0 - row[label] + row[k]);
    }
    losses.data[i] = total / static_cast<double>(classes);
  }
  return losses;
}

void draw_multilabel_margin(Draw& d) {
  const Shape shape = d.operand(kRows);
  Ints targets;
  for (int64_t i = 0; i < shape[0]; ++i) {
    Ints row = d.distinct(shape[1], shape[1]);
    const int64_t count = d.chance(0.3) ? d.integer(0, shape[1]) : d.integer(1, (shape[1] + 1) / 2);
    // What follows the first -1 must be ignored.
    if (count < shape[1])
      std::fill_n(row.begin() + count, d.chance(0.5) ? 1 : shape[1] - count, -1);
    targets.insert(targets.end(), row.begin(), row.end());
  }
  d.indices(shape, targets);
}

/// The logarithm of the probability of all paths through `states` in the rows of `logs`. The
/// states are the labels, with blanks before, between and after them.
Scalar log_of_alignments(const Tensor& logs, const Ints& states) {
  // A state that no path has reached yet is empty, as minus infinity would be a hazard.
  std::vector<std::optional<Scalar>> reached(states.size());
  const auto paths_into = [&](int64_t state, int64_t width) {
    std::vector<Scalar> paths;
    for (int64_t from = std::max<int64_t>(state - width + 1, 0); from <= state; ++from) {
      if (reached[from]) paths.push_back(*reached[from]);
    }
    return paths;
  };
  const int64_t last = std::ssize(states) - 1;
  for (int64_t s = 0; s <= std::min<int64_t>(last, 1); ++s) reached[s] = logs.data[states[s]];
  for (int64_t time = 1; time < logs.shape[0]; ++time) {
    Tape::current().spend(last);
    for (int64_t s = last; s >= 0; --s) {
      const auto paths = paths_into(s, s >= 2 && states[s] != states[s - 2] ? 3 : 2);
      if (!paths.empty()) reached[s] = log_sum_exp(paths) + row_of(logs, time)[states[s]];
    }
  }
  const auto paths = paths_into(last, 2);
  if (paths.empty()) reject("a target is too long for its input");
  return log_sum_exp(paths);
}

Tensor ctc(C c) {
  expect_rank(c[0], "logits", 3, 3);
  expect_rank(c[1], "targets", 2, 2);
  if (c[0].size() == 0 || c[1].size() == 0) reject("the operands must not be empty");
  const int64_t batch = c[0].shape[1];
  const int64_t classes = c[0].shape[2];
  const Ints& times = c.integers("input_lengths");
  const Ints& lengths = c.integers("target_lengths");
  if (c[1].shape[0] != batch || std::ssize(times) != batch || std::ssize(lengths) != batch) {
    reject("targets and both lists of lengths need {} entries", batch);
  }
  const int64_t blank = index_below(static_cast<double>(c.integer("blank")), classes);
  const Tensor logs = log_probabilities(c[0], 2);
  Tensor losses({batch});
  for (int64_t i = 0; i < batch; ++i) {
    if (times[i] < 1 || times[i] > c[0].shape[0] || lengths[i] < 0 || lengths[i] > c[1].shape[1]) {
      reject("a length is out of range");
    }
    if (Hollow::is_on()) {
      // Whatever the labels are, this leaves room for a blank between each two.
      if (times[i] < 2 * lengths[i] - 1) reject("a target may be too long for its input");
      expect_indices(c[1], blank == 0 ? classes : blank, blank == 0 ? 1 : 0);
      Hollow::current().note_tensor(batch * c[0].shape[0] * (2 * lengths[i] + 1));
      Hollow::current().note_lane(times[i]);
      continue;
    }
    Ints states{blank};
    for (X label : row_of(c[1], i).first(lengths[i])) {
      states.push_back(index_below(label, classes));
      if (states.back() == blank) reject("a target must not hold the blank");
      states.push_back(blank);
    }
    const Tensor own = strided(logs, {times[i], classes}, {batch * classes, 1}, i * classes);
    losses.data[i] = -log_of_alignments(own, states);
    if (c.choice("reduction") == "mean") {
      losses.data[i] = losses.data[i] / static_cast<double>(std::max<int64_t>(lengths[i], 1));
    }
  }
  return losses;
}

void draw_ctc(Draw& d) {
  const Shape shape{d.integer(1, 5), d.integer(1, 3), d.integer(2, 4)};
  d.shaped_operand(shape, Domain::kAny);
  const int64_t blank = d.chance(0.5) ? 0 : d.integer(0, shape[2] - 1);
  const int64_t width = d.integer(1, 3);
  Ints targets = d.repeating(shape[1] * width, shape[2] - 1);
  for (int64_t& label : targets) label += label >= blank ? 1 : 0;
  Ints times;
  Ints lengths;
  for (int64_t i = 0; i < shape[1]; ++i) {
    times.push_back(d.chance(0.6) ? shape[0] : d.integer(1, shape[0]));
    const int64_t wanted = d.chance(0.6) ? width : d.integer(0, width);
    int64_t length = 0;
    for (int64_t needed = 0; length < wanted; ++length) {
      // Equal neighbours need a blank between them.
      const int64_t at = i * width + length;
      needed += length > 0 && targets[at] == targets[at - 1] ? 2 : 1;
      if (needed > times.back()) break;
    }
    lengths.push_back(length);
  }
  d.indices({shape[1], width}, targets);
  d.set("input_lengths", times);
  d.set("target_lengths", lengths);
  d.set("blank", blank);
}

}  // namespace

std::vector<Op> class_loss_ops() {
  const AttributeSpec ignore_index = integer("ignore_index", kNoClass);
  return {
      with_reduction(
          {.name = "cross_entropy",
           .operands = {{"input"}, kClasses, kLossWeight},
           .attributes = {ignore_index, real("label_smoothing", 0)},
           .draw =
               [](Draw& d) {
                 draw_likelihood(d);
                 d.set("label_smoothing", d.one_of({0.0, 0.0, 0.125, 0.5, 1.0}));
               },
           .forward = [](C c) { return likelihood_loss(c, true, c.real("label_smoothing")); }}),
      with_reduction({.name = "nll_loss",
                      .operands = {{"input"}, kClasses, kLossWeight},
                      .attributes = {ignore_index},
                      .draw = draw_likelihood,
                      .forward = [](C c) { return likelihood_loss(c, false, 0); }}),
      loss({.name = "multi_margin_loss",
            .operands = {{"input"}, kClasses, kLossWeight},
            .attributes = {integer("p", 1), real("margin", 1)},
            .draw = draw_multi_margin,
            .forward = multi_margin}),
      loss({.name = "multilabel_soft_margin_loss",
            .operands = {{"input"}, {"target"}, kLossWeight},
            .draw = draw_multilabel_soft_margin,
            .forward = multilabel_soft_margin}),
      loss({.name = "multilabel_margin_loss",
            .operands = {{"input"}, kClasses},
            .draw = draw_multilabel_margin,
            .forward = multilabel_margin}),
      loss({.name = "ctc_loss",
            .operands = {{"logits"}, {"targets", Role::kIndex}},
            .attributes = {integers("input_lengths"), integers("target_lengths"), integer("blank")},
            .draw = draw_ctc,
            .forward = ctc}),
  };
}

}  // namespace gradfuzz
