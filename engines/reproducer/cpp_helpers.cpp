#include "engines/reproducer/cpp_helpers.h"

#include <algorithm>
#include <cctype>
#include <vector>

namespace gradfuzz {
namespace {

constexpr std::string_view kShared = R"(template <size_t N>
std::array<Tensor, N> unpack(const Tensors& list) {
  std::array<Tensor, N> each;
  for (size_t i = 0; i < N; ++i) each[i] = list.at(i);
  return each;
}

bool holds(const Tensor& condition) { return elements(condition).at(0) != 0; }

// In row-major order. No gradient counts as zeros.
double element(const Tensor& tensor, size_t position) {
  const Values all = elements(tensor);
  return all.empty() ? 0 : all.at(position);
}

// The numbers of NumPy's RandomState(seed).random_sample, spread from low to high. The two halves
// then move apart by `gap` each.
Values uniform(size_t count, unsigned seed, double low, double high, double gap) {
  std::mt19937 twister(seed);
  Values values(count);
  for (double& x : values) {
    const double upper = twister() >> 5;
    const double sample = (upper * 0x1p26 + (twister() >> 6)) * 0x1p-53;
    const volatile double rise = (high - low) * sample;  // so that it is rounded by itself
    x = low + rise + std::copysign(gap, sample - 0.5);
  }
  return values;
}

// Each set of `length` elements that are `step` apart holds the order that sorts its samples.
Values permutations(size_t count, unsigned seed, size_t length, size_t step) {
  Values values = uniform(count, seed, 0, 1, 0);
  std::vector<std::pair<double, size_t>> lane(length);
  for (size_t k = 0; k < count / length; ++k) {
    double* first = &values[k / step * step * length + k % step];
    for (size_t i = 0; i < length; ++i) lane[i] = {first[i * step], i};
    std::sort(lane.begin(), lane.end());
    for (size_t i = 0; i < length; ++i) first[i * step] = lane[i].second;
  }
  return values;
}

Values offsets(size_t count) {
  Values values(count);
  for (size_t i = 0; i < count; ++i) values[i] = i;
  return values;
}

Values rounded_down(Values values) {
  for (double& x : values) x = std::floor(x);
  return values;
}

Values as_floats(Values values) {
  for (double& x : values) x = static_cast<float>(x);
  return values;
}

Values plus_diagonal(Values values, size_t rows, size_t columns, double added, size_t parts = 1) {
  for (size_t i = 0; i < values.size() / parts; ++i) {
    if (i / columns % rows == i % columns) values[i * parts] += added;
  }
  return values;
}

Values with_element(Values values, size_t offset, double value) {
  values.at(offset) = value;
  return values;
}

Values moved(Values point, double step, const Values& direction) {
  for (size_t i = 0; i < point.size(); ++i) {
    if (direction[i] != 0) point[i] += step * direction[i];
  }
  return point;
}

double weighted(const Tensor& tensor, const Values& weights) {
  const Values all = elements(tensor);
  double sum = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] != 0) sum += weights[i] * all.at(i);
  }
  return sum;
}

// Richardson extrapolation of a central difference, from its steps times 1, 1/2, 1/4 and 1/8.
template <class Difference>
double extrapolated(Difference at) {
  double table[] = {at(1), at(0.5), at(0.25), at(0.125)};
  for (int left = 3, gain = 4; left > 0; --left, gain *= 4) {
    for (int k = 0; k < left; ++k) table[k] = (gain * table[k + 1] - table[k]) / (gain - 1);
  }
  return table[0];
}

double first_derivative(double (*f)(double), double step) {
  return extrapolated([&](double h) { return (f(h * step) - f(-h * step)) / (2 * h * step); });
}

double second_derivative(double (*f)(double, double), double step_s, double step_t) {
  return extrapolated([&](double h) {
    const double s = h * step_s, t = h * step_t;
    return (f(s, t) - f(s, -t) - f(-s, t) + f(-s, -t)) / (4 * s * t);
  });
}

double third_derivative(double (*f)(double, double, double), double step_s, double step_t,
                        double step_u) {
  return extrapolated([&](double h) {
    const double s = h * step_s, t = h * step_t, u = h * step_u;
    const auto mixed = [&](double at) {
      return f(s, t, at) - f(s, -t, at) - f(-s, t, at) + f(-s, -t, at);
    };
    return (mixed(u) - mixed(-u)) / (8 * s * t * u);
  });
}

// Runs `work` in a child process, so that a crash or a hang can be reported.
bool survives(void (*work)(), unsigned seconds) {
  const int finished = 42;
  if (fork() == 0) {
    alarm(seconds);
    try {
      work();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "raised: %s\n", error.what());
      _exit(1);
    }
    _exit(finished);
  }
  int status = 0;
  wait(&status);
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status) == finished;
  std::puts(WTERMSIG(status) == SIGALRM ? "ran out of time" : strsignal(WTERMSIG(status)));
  return false;
})";

bool is_word(char letter) {
  return letter == '_' || std::isalnum(static_cast<unsigned char>(letter)) != 0;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + separator.size();
  }
  return parts;
}

/// The function that a paragraph defines, or nothing if it is of another kind.
std::string_view name_defined(std::string_view paragraph) {
  for (const std::string_view line : split(paragraph, "\n")) {
    const size_t end = line.find('(');
    if (line.starts_with("//") || end == std::string_view::npos) continue;
    size_t start = end;
    while (start > 0 && is_word(line[start - 1])) --start;
    return line.substr(start, end - start);
  }
  return {};
}

/// A method or a qualified function of the same name does not count.
bool calls(std::string_view code, std::string_view name) {
  for (size_t at = code.find(name); at != std::string_view::npos; at = code.find(name, at + 1)) {
    const char before = at == 0 ? ' ' : code[at - 1];
    const std::string_view after = code.substr(at + name.size());
    if (is_word(before) || before == '.' || before == ':') continue;
    if (after.starts_with('(') || after.starts_with('<')) return true;
  }
  return false;
}

}  // namespace

std::string cpp_helpers_for(std::string code, std::string_view dialect_helpers) {
  const std::string all = std::string(dialect_helpers).append("\n\n").append(kShared);
  const std::vector<std::string_view> paragraphs = split(all, "\n\n");
  std::string needed;
  // Callers come after what they call, so one pass from the end finds all.
  for (size_t i = paragraphs.size(); i-- > 0;) {
    const std::string_view name = name_defined(paragraphs[i]);
    if (name.empty() || !calls(code, name)) continue;
    const std::string_view source = paragraphs[i].substr(0, paragraphs[i].rfind('}') + 1);
    code += source;
    needed.insert(0, std::string(source).append("\n\n"));
  }
  return needed;
}

}  // namespace gradfuzz
