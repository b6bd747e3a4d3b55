// gradfuzz with one more op, and with an engine that runs in the same process:
//
//     own_engine fuzz --engine chain --cases 200
//
// The engine's slope for the new op is wrong, so that exits 1.

#include <gradfuzz/extend.h>

#include <cmath>
#include <memory>

namespace {

using namespace gradfuzz;

/// Reverse mode for chains of elementwise ops of one operand.
struct Chain {
  struct Link {
    Array value;
    bool differentiated = false;
    std::shared_ptr<Link> operand;
    std::vector<double> slopes;
  };
  using Tensor = std::shared_ptr<Link>;
  using Tensors = std::vector<Tensor>;

  static Tensor make(const Input& input) {
    return std::make_shared<Link>(Link{input.value, input.differentiated});
  }
  static Array read(const Tensor& x) { return x->value; }
  static bool is_defined(const Tensor& x) { return x != nullptr; }
  static bool requires_grad(const Tensor& x) { return x->differentiated; }

  static Tensors call(const Statement& statement, const Tensors& operands) {
    Link y{operands[0]->value, operands[0]->differentiated, operands[0]};
    for (double& x : y.value.data) {
      const bool is_sine = statement.op->name == "sin";
      // The slope of bent_identity lacks its `+ 1`.
      y.slopes.push_back(is_sine ? std::cos(x) : x / (2 * std::hypot(x, 1)));
      x = is_sine ? std::sin(x) : (std::hypot(x, 1) - 1) / 2 + x;
    }
    return {std::make_shared<Link>(std::move(y))};
  }

  static Tensors grad(const Query&, const Tensors& of, const Tensors& seeds, const Tensors& wrt) {
    Tensors gradients;
    for (const Tensor& x : wrt) {
      Array total = Array::filled(DType::kF64, x->value.shape, 0);
      for (size_t k = 0; k < of.size(); ++k) add_gradient(total, x, of[k], seeds[k]->value.data);
      gradients.push_back(make({.value = total}));
    }
    return gradients;
  }

  static void add_gradient(Array& total, const Tensor& x, Tensor y, std::vector<double> flow) {
    for (; y != x; y = y->operand) {
      if (y->operand == nullptr) return;
      for (size_t i = 0; i < flow.size(); ++i) flow[i] *= y->slopes[i];
    }
    for (size_t i = 0; i < flow.size(); ++i) total.data[i] += flow[i];
  }

  // The engine declares neither ability, so gradfuzz rewrites the cases that would need these.
  static void backward(const Query&, const Tensors&, const Tensors&) {}
  static Tensor accumulated(const Tensor&) { return nullptr; }
  static void update(const Tensor&, const Tensor&) {}

  static Failure classify(const std::exception& error) { return {.message = error.what()}; }
};

class ChainEngine : public Engine {
 public:
  const EngineInfo& info() override { return info_; }
  Reply run(const Case& c) override { return run_eagerly(chain_, c); }
  Reproducer reproducer(const Case& c, const Claim& claim) override {
    return {"repro.txt", show(c) + claim.summary + "\n"};
  }

 private:
  Chain chain_;
  EngineInfo info_{.name = "chain",
                   .version = "1",
                   .device = "cpu",
                   .ops = {"sin", "bent_identity"},
                   .modes = {Mode::kReverse},
                   .dtypes = {DType::kF64, DType::kI64, DType::kBool},
                   .abilities = {Ability::kIntermediates}};
};

/// The definition, from which gradfuzz derives values, derivatives and their tolerances.
Scalar bent_identity(const Scalar& x) { return (sqrt(x * x + 1.0) - 1.0) / 2.0 + x; }

}  // namespace

int main(int argc, char** argv) {
  gradfuzz::add_op(unary("bent_identity", bent_identity, Domain::kAny, kElementwise));
  gradfuzz::add_engine("chain", "chains of elementwise ops",
                       [](const Hello&) { return std::make_unique<ChainEngine>(); });
  return gradfuzz::run(argc, argv);
}
