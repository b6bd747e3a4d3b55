#include <gtest/gtest.h>

#include <cmath>

#include "ops/format/arrays/array_files.h"
#include "ops/interpreter/overwrites.h"
#include "ops/ir/error.h"
#include "ops/rewrites/types.h"
#include "tests/support/sketch.h"

namespace gradfuzz {
namespace {

NamedArrays one_of_each_type() {
  const Array reals{DType::kF64, {2, 3}, {0.1, -3e-7, 65504, -INFINITY, 0, 1}};
  NamedArrays arrays{{"mask", {DType::kBool, {2}, {1, 0}}},
                     {"index", {DType::kI64, {}, {-5}}},
                     {"empty", {DType::kF32, {0, 2}, {}}}};
  for (const DType dtype : {DType::kF64, DType::kF32, DType::kF16, DType::kBF16})
    arrays.push_back({std::string(name_of(dtype)), converted(reals, dtype)});
  return arrays;
}

TEST(Arrays, SafetensorsKeepsEveryType) {
  const NamedArrays written = one_of_each_type();
  const NamedArrays read = arrays_from_bytes(to_safetensors(written));
  ASSERT_EQ(read.size(), written.size());
  for (size_t i = 0; i < read.size(); ++i) {
    EXPECT_EQ(read[i].name, written[i].name);
    EXPECT_EQ(read[i].array.dtype, written[i].array.dtype);
    EXPECT_EQ(read[i].array.shape, written[i].array.shape);
    EXPECT_EQ(read[i].array.data, written[i].array.data) << read[i].name;
  }
}

TEST(Arrays, EveryTruncationIsRejected) {
  const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2), }\n";
  const std::string npy = std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) +
                          '\0' + header + std::string("\0\1\0\2\0\3\xFF\xFC", 8);
  EXPECT_EQ(arrays_from_bytes(npy).at(0).array.data, (std::vector<double>{1, 3, 2, -4}));
  for (const std::string& whole : {npy, to_safetensors(one_of_each_type())}) {
    for (size_t size = 0; size < whole.size(); ++size)
      EXPECT_THROW(arrays_from_bytes(whole.substr(0, size)), InvalidCase) << size;
  }
}

TEST(Overwrites, NamesTheReadBehindAWriteThroughAView) {
  Sketch sketch;
  const ValueId y = sketch.call("clone", {sketch.input({2}, {1, 2})});
  const ValueId z = sketch.call("sin", {y});
  sketch.call("cos", {y});
  sketch.write("neg", {sketch.call("select", {y})});
  const std::vector<Overwrite> found = overwrites_before(sketch.asking(Mode::kReverse, {z}), 0);
  ASSERT_EQ(found.size(), 1);
  EXPECT_NE(found[0].write.find(".neg_("), std::string::npos);
  EXPECT_NE(found[0].read.find("sin("), std::string::npos);
}

}  // namespace
}  // namespace gradfuzz
