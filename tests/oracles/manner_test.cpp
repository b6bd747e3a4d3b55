#include "oracles/verdict/manner.h"

#include <gtest/gtest.h>

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;

Defect slope(double given) {
  return {.kind = Kind::kWrongDerivative, .engine = given, .exact = {1, 1e-15}};
}

Defect failure(Kind kind, const char* message = "") {
  Defect defect{.kind = kind};
  defect.message = message;
  return defect;
}

TEST(Manner, AnErrorJustBelowTheLineIsLikeOneJustAbove) {
  EXPECT_TRUE(is_same_manner(slope(1.0005), slope(1.002)));
  EXPECT_FALSE(is_same_manner(slope(1.002), slope(1.0005)));
  EXPECT_FALSE(is_same_manner(slope(1.0005), slope(-3)));
  EXPECT_FALSE(is_same_manner(slope(1 + 1e-8), slope(1.002)));
}

TEST(Manner, AReplayRepeatsOnlyItsOwnNumber) {
  EXPECT_TRUE(repeats(slope(2), slope(2)));
  EXPECT_FALSE(repeats(slope(2.02), slope(2)));
  EXPECT_FALSE(repeats(slope(1.0005), slope(1.002)));
}

TEST(Manner, ExceptionsAreAlikeWithoutTheirNumbersAndShapes) {
  const Defect known = failure(Kind::kException, "RuntimeError: shape [2, 3] is invalid for 5");
  EXPECT_TRUE(is_same_manner(failure(Kind::kException, "shape [4] is invalid for 12"), known));
  EXPECT_FALSE(is_same_manner(failure(Kind::kException, "index 4 is out of range"), known));
}

TEST(Manner, OnlyAReplayTakesACrashForAnException) {
  const Defect crash = failure(Kind::kCrash);
  const Defect exception = failure(Kind::kException, "the tensor holds no memory");
  EXPECT_TRUE(repeats(crash, exception));
  EXPECT_TRUE(repeats(exception, crash));
  EXPECT_FALSE(is_same_manner(crash, exception));
  EXPECT_FALSE(repeats(failure(Kind::kHang), exception));
}

}  // namespace
}  // namespace gradfuzz
