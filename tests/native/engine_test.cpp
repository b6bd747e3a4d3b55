#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "engines/native/adapter/adapter.h"
#include "generators/program/generate.h"
#include "ops/format/case_json.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/types.h"
#include "tests/native/support.h"

namespace gradfuzz::native {
namespace {

std::unique_ptr<Engine> on_cpu(std::map<std::string, std::string> options = {}) {
  return make_engine({"native", "cpu", std::move(options)});
}

Case generated_case(uint64_t index) {
  static const Policy kPolicy = [] {
    Policy policy;
    policy.restrict_to(static_cast<Modes>(bit(Mode::kReverse) | bit(Mode::kReverseOverReverse)));
    const EngineInfo info = on_cpu()->info();
    for (const Op& op : op_table()) {
      if (!info.ops.contains(op.name)) policy.ops[op.index] = {};
    }
    return policy;
  }();
  return generate(kPolicy, 1, index);
}

Values all_numbers(const Reply& reply) {
  Values all;
  const auto take = [&](const Array& array) {
    all.insert(all.end(), array.data.begin(), array.data.end());
  };
  std::ranges::for_each(reply.outputs, take);
  for (const QueryReply& query : reply.queries) {
    for (const auto& result : query.results) take(result.value_or(Array()));
  }
  return all;
}

TEST(NativeEngine, HasItsOpsInPlaceTooAndRecordsItsSettings) {
  const EngineInfo info = on_cpu({{"fault", "pruned-diamond"}})->info();
  EXPECT_GE(info.ops.size(), 140U);
  for (const std::string& name : info.ops)
    EXPECT_EQ(info.in_place_ops.contains(name), op_named(name).is(kInPlace)) << name;
  EXPECT_EQ(info.settings.at("fault"), "pruned-diamond");
  EXPECT_EQ(info.settings.at("tf32"), "off");
  EXPECT_EQ(info.settings.at("determinism"), "on");
}

TEST(NativeEngine, RejectsUnknownOptions) {
  std::string message;
  try {
    on_cpu({{"fault", "typo"}});
  } catch (const WrongOption& error) {
    message = error.what();
  }
  EXPECT_TRUE(message.starts_with("unknown fault 'typo'")) << message;
  EXPECT_NE(message.find("pruned-diamond"), std::string::npos);
  EXPECT_THROW(on_cpu({{"grid-order", "sideways"}}), WrongOption);
  EXPECT_THROW(on_cpu({{"colour", "red"}}), WrongOption);
}

TEST(NativeEngine, AShuffledGridGivesTheSameNumbers) {
  const auto ordered = on_cpu();
  const auto shuffled = on_cpu({{"grid-order", "shuffled"}});
  for (uint64_t index = 0; index < 1500; ++index) {
    const Case c = generated_case(index);
    const Reply reply = ordered->run(c);
    ASSERT_EQ(reply.status, Status::kOk) << index << ": " << reply.message;
    for (const QueryReply& query : reply.queries) {
      ASSERT_NE(query.status, Status::kError) << index << ": " << query.message;
    }
    ASSERT_TRUE(close(all_numbers(shuffled->run(c)), all_numbers(reply), 0)) << index;
  }
}

TEST(NativeEngine, EveryOpKeepsANarrowType) {
  using enum gradfuzz::DType;
  const auto engine = on_cpu();
  for (uint64_t index = 0; index < 1500; ++index) {
    const gradfuzz::DType dtype = std::array{kF32, kF16, kBF16}[index % 3];
    const Reply reply = engine->run(retyped(generated_case(index), kF64, dtype));
    ASSERT_EQ(reply.status, Status::kOk) << index << ": " << reply.message;
    for (const Array& output : reply.outputs) {
      ASSERT_TRUE(output.dtype == dtype || !gradfuzz::is_real(output.dtype)) << index;
    }
    for (const QueryReply& query : reply.queries) {
      ASSERT_NE(query.status, Status::kError) << index << ": " << query.message;
      for (const auto& result : query.results)
        ASSERT_TRUE(!result || result->dtype == dtype) << index;
    }
  }
}

int exit_status_of(const Reproducer& reproducer) {
  const auto folder =
      std::filesystem::path(testing::TempDir()) / ("native-repro-" + std::to_string(getpid()));
  std::filesystem::create_directories(folder);
  std::ofstream(folder / reproducer.file_name) << reproducer.source;
  const std::string command = "cd '" + folder.string() +
                              "' && { '" NATIVE_COMPILER
                              "' -std=c++20 repro.cpp -o repro '-I" NATIVE_SOURCE_FOLDER
                              "' '@" NATIVE_BUILD_FOLDER "/native.flags' || exit 99; } && ./repro";
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  std::filesystem::remove_all(folder);
  return WEXITSTATUS(status);
}

TEST(NativeEngine, AReproducerPlantsTheFault) {
  const Case c = renamed(load_case(
      NATIVE_SOURCE_FOLDER "/corpus/field-reports/field-report-1-modulated-conv/case.json"));
  const auto faulty = on_cpu({{"fault", "shared-weight-in-grad"}});
  const Reply right = on_cpu()->run(c);
  const Reply wrong = faulty->run(c);
  // As in the report, some of the queries are right.
  size_t query = 0;
  while (close(wrong.queries.at(query).results[0]->data, right.queries.at(query).results[0]->data))
    ++query;
  EXPECT_GT(query, 0);
  const Claim claim{.check = Claim::Check::kElement,
                    .subject = c.queries[query].results[0],
                    .expected = right.queries[query].results[0]->data[0],
                    .tolerance = 1e-12};
  EXPECT_EQ(exit_status_of(faulty->reproducer(c, claim)), 1);
  EXPECT_EQ(exit_status_of(on_cpu()->reproducer(c, claim)), 0);
}

}  // namespace
}  // namespace gradfuzz::native
