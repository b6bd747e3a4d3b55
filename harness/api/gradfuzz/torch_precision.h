#pragma once

#include <ATen/Context.h>
#include <torch/version.h>

#include <array>

namespace gradfuzz::detail {

/// Turns TF32 off for as long as it lives, since its 10 bits would read as a wrong float32
/// gradient.
class FullPrecision {
 public:
  FullPrecision() {
    context_.setAllowTF32CuBLAS(false);
    context_.setAllowTF32CuDNN(false);
#if TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 210
    // The flags alone would leave an op to follow a precision that was set for all.
    for (const at::Float32Op op : kOps) context_.setFloat32Precision(kCuda, op, kFull);
#endif
  }

  ~FullPrecision() {
    constexpr std::array kNames = {"highest", "high", "medium"};
    context_.setFloat32MatmulPrecision(kNames.at(static_cast<size_t>(matmul_)));
    context_.setAllowTF32CuDNN(cudnn_);
#if TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 210
    for (size_t i = 0; i < kOps.size(); ++i)
      context_.setFloat32Precision(kCuda, kOps.at(i), precisions_.at(i));
#endif
  }

  FullPrecision(const FullPrecision&) = delete;
  FullPrecision& operator=(const FullPrecision&) = delete;

 private:
  /// A flag cannot be read once a precision says otherwise, and then it still has its default.
  template <class Read, class Value>
  static Value flag(Read read, Value usual) {
    try {
      return read();
    } catch (const c10::Error&) {
      return usual;
    }
  }

  at::Context& context_ = at::globalContext();
  at::Float32MatmulPrecision matmul_ = flag([this] { return context_.float32MatmulPrecision(); },
                                            at::Float32MatmulPrecision::HIGHEST);
  bool cudnn_ = flag([this] { return context_.allowTF32CuDNN(); }, true);
#if TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 210
  static constexpr at::Float32Backend kCuda = at::Float32Backend::CUDA;
  static constexpr at::Float32Precision kFull = at::Float32Precision::IEEE;
  static constexpr std::array kOps = {at::Float32Op::MATMUL, at::Float32Op::CONV,
                                      at::Float32Op::RNN};
  std::array<at::Float32Precision, kOps.size()> precisions_ = {
      context_.float32Precision(kCuda, kOps[0]), context_.float32Precision(kCuda, kOps[1]),
      context_.float32Precision(kCuda, kOps[2])};
#endif
};

}  // namespace gradfuzz::detail
