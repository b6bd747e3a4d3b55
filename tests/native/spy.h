#pragma once

#include "tests/native/support.h"

namespace gradfuzz::native {

/// The CPU back end, which shows each kernel to a function before running it.
class Spy final : public Backend {
 public:
  explicit Spy(std::function<void(const Kernel&)> see) : see_(std::move(see)) {}

  std::string device() const override { return cpu_->device(); }
  std::map<std::string, std::string> settings() const override { return cpu_->settings(); }
  void* allocate(size_t bytes) override { return cpu_->allocate(bytes); }
  void release(void* memory, size_t bytes) noexcept override { cpu_->release(memory, bytes); }
  void upload(void* to, const void* from, size_t bytes) override { cpu_->upload(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override {
    cpu_->download(to, from, bytes);
  }

  void launch(const Kernel& kernel) override {
    see_(kernel);
    cpu_->launch(kernel);
  }

 private:
  std::function<void(const Kernel&)> see_;
  std::shared_ptr<Backend> cpu_ = make_cpu_backend();
};

template <class Body>
std::shared_ptr<Runtime> spying_on(const std::function<void(const Body&)>& see) {
  auto made = std::make_shared<Runtime>();
  made->backend = std::make_shared<Spy>([see](const Kernel& kernel) {
    if (const Body* body = std::get_if<Body>(&kernel)) see(*body);
  });
  return made;
}

}  // namespace gradfuzz::native
