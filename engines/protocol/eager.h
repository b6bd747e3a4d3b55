#pragma once

#include <algorithm>
#include <concepts>
#include <exception>
#include <span>
#include <vector>

#include "engines/protocol/engine.h"
#include "ops/ir/features.h"

namespace gradfuzz {

struct Failure {
  Status status = Status::kError;
  std::string message;
  bool spoiled = false;
};

/// What a define-by-run engine in C++ provides so that `run_eagerly` can run cases on it. Its
/// Tensor is a shared handle, and a default one stands for an absent operand or no gradient. If
/// it has random ops, it also has `seed(int64_t)`.
template <class B, class Tensor = typename B::Tensor, class Tensors = std::vector<Tensor>>
concept EagerBackend =
    requires(B backend, const Tensor& tensor, const Tensors& tensors, const Input& input,
             const Statement& statement, const Query& query, const std::exception& error) {
      { backend.make(input) } -> std::same_as<Tensor>;
      { backend.read(tensor) } -> std::same_as<Array>;
      { backend.is_defined(tensor) } -> std::same_as<bool>;
      { backend.requires_grad(tensor) } -> std::same_as<bool>;
      // Runs a call, or an in-place call, whose results are then ignored.
      { backend.call(statement, tensors) } -> std::same_as<Tensors>;
      // The arguments are `of`, their cotangents, and for `grad`, `wrt`. All but the cotangents
      // require a gradient, and no list is empty.
      { backend.grad(query, tensors, tensors, tensors) } -> std::same_as<Tensors>;
      backend.backward(query, tensors, tensors);
      { backend.accumulated(tensor) } -> std::same_as<Tensor>;
      backend.update(tensor, tensor);
      { backend.classify(error) } -> std::same_as<Failure>;
    };

/// A backend with forward mode has `jvp(function, primals, tangents)`, which calls the function on
/// dual tensors and returns the tangents of its results.
template <class B, class Tensors = std::vector<typename B::Tensor>>
concept HasForwardMode =
    requires(B backend, Tensors (*function)(const Tensors&), const Tensors& tensors) {
      { backend.jvp(function, tensors, tensors) } -> std::same_as<Tensors>;
    };

/// A backend that is only a reference for large cases need not read its inputs back.
template <class B>
concept LeavesGivenAlone = B::kLeavesGivenAlone;

/// One recording of a case's program, and the queries on it.
template <EagerBackend Backend>
class EagerRun {
 public:
  using Tensor = typename Backend::Tensor;
  using Tensors = std::vector<Tensor>;

  EagerRun(Backend& backend, const Case& c) : backend_(backend), case_(c), values_(c.id_count()) {
    for (const auto* list : {&c.inputs, &c.seeds}) {
      for (const Input& input : *list) values_[input.id] = backend.make(input);
    }
  }

  void run_program() {
    if constexpr (requires { backend_.seed(case_.random_seed); }) {
      if (has_op_that(case_, kDraws)) backend_.seed(case_.random_seed);
    }
    run(case_.statements);
  }

  void ask(const Query& query) {
    if (query.kind == Query::Kind::kUpdate) {
      backend_.update(values_[query.wrt[0]], values_[query.seeds[0]]);
    } else {
      assign(query.results, query.is_reverse() ? reverse(query) : forward(query));
    }
  }

  const Tensor& operator[](ValueId id) const { return values_[id]; }

 private:
  Tensors get(std::span<const ValueId> ids) const {
    Tensors tensors;
    tensors.reserve(ids.size());
    for (const ValueId id : ids) tensors.push_back(id == kAbsent ? Tensor() : values_[id]);
    return tensors;
  }

  void assign(std::span<const ValueId> ids, const Tensors& tensors, size_t skip = 0) {
    for (size_t i = 0; i < ids.size(); ++i) values_[ids[i]] = tensors.at(skip + i);
  }

  bool holds(const Tensor& condition) { return backend_.read(condition).data.at(0) != 0; }
  bool is_differentiable(const Tensor& tensor) {
    return backend_.is_defined(tensor) && backend_.requires_grad(tensor);
  }

  Tensors run(const Block& block) {
    run(block.statements);
    return get(block.yields);
  }

  void run(const std::vector<Statement>& statements) {
    for (const Statement& statement : statements) {
      const Tensors operands = get(statement.operands);
      if (!statement.is_control()) {
        assign(statement.results, backend_.call(statement, operands));
      } else if (statement.kind == Statement::Kind::kIf) {
        assign(statement.results, run(statement.blocks[holds(operands[0]) ? 0 : 1]));
      } else {
        run_loop(statement, operands);
      }
    }
  }

  void run_loop(const Statement& loop, Tensors carried) {
    const Block& body = loop.blocks[0];
    const size_t conditions = loop.conditions();
    for (int64_t trip = 0; trip < loop.trips && (conditions == 0 || holds(carried[0])); ++trip) {
      values_[body.parameters[0]] =
          backend_.make({.value = Array::filled(DType::kI64, {}, static_cast<double>(trip))});
      assign(std::span(body.parameters).subspan(1), carried, conditions);
      carried = run(body);
    }
    assign(loop.results, carried, conditions);
  }

  Tensors reverse(const Query& query) {
    Tensors of;
    Tensors cotangents;
    for (size_t i = 0; i < query.of.size(); ++i) {
      if (!is_differentiable(values_[query.of[i]])) continue;
      of.push_back(values_[query.of[i]]);
      cotangents.push_back(values_[query.seeds[i]]);
    }
    Tensors results = get(query.wrt);
    if (query.kind == Query::Kind::kBackward) {
      if (!of.empty()) backend_.backward(query, of, cotangents);
      for (Tensor& result : results) result = backend_.accumulated(result);
      return results;
    }
    Tensors wrt;
    for (const Tensor& tensor : results) {
      if (is_differentiable(tensor)) wrt.push_back(tensor);
    }
    const bool connected = !of.empty() && !wrt.empty();
    const Tensors gradients =
        connected ? backend_.grad(query, of, cotangents, wrt) : Tensors(wrt.size());
    size_t next = 0;
    for (Tensor& result : results)
      result = is_differentiable(result) ? gradients.at(next++) : Tensor();
    return results;
  }

  /// Forward mode needs the tangents from the start, so it records the program anew.
  Tensors forward(const Query& query) {
    if constexpr (HasForwardMode<Backend>) {
      const auto function = [&](const Tensors& primals) {
        EagerRun again = *this;
        again.assign(query.wrt, primals);
        again.run_program();
        for (Query& inner : case_.queries_behind(query)) {
          inner.keep_graph = true;
          again.ask(inner);
        }
        return again.get(query.of);
      };
      return backend_.jvp(function, get(query.wrt), get(query.seeds));
    } else {
      throw std::logic_error("forward mode was asked of an engine that does not list it");
    }
  }

  Backend& backend_;
  const Case& case_;
  Tensors values_;
};

template <EagerBackend Backend>
Reply run_eagerly(Backend& backend, const Case& c) {
  Reply reply;
  bool in_query = false;
  try {
    EagerRun<Backend> run(backend, c);
    run.run_program();
    for (const ValueId id : c.outputs) reply.outputs.push_back(backend.read(run[id]));
    for (const Query& query : c.queries) {
      QueryReply& answer = reply.queries.emplace_back();
      in_query = true;
      run.ask(query);
      for (const ValueId id : query.results) {
        answer.results.push_back(backend.is_defined(run[id]) ? std::optional(backend.read(run[id]))
                                                             : std::nullopt);
      }
      in_query = false;
    }
    for_each_given(c, [&](const Input& given) {
      reply.given.push_back(LeavesGivenAlone<Backend> ? Array() : backend.read(run[given.id]));
    });
  } catch (const std::exception& error) {
    Failure failure = backend.classify(error);
    reply.spoiled = failure.spoiled;
    if (in_query) {
      reply.queries.back() = {failure.status, std::move(failure.message)};
    } else {
      reply.status = failure.status == Status::kRefused ? Status::kError : failure.status;
      reply.message = std::move(failure.message);
    }
  }
  return reply;
}

}  // namespace gradfuzz
