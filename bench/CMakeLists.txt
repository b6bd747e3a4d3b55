# The scripts here build these when they need them.
add_executable(gradfuzz-time-generator EXCLUDE_FROM_ALL time_generator.cpp)
target_link_libraries(gradfuzz-time-generator PRIVATE gradfuzz_generators)

add_executable(gradfuzz-fuzz-parsers EXCLUDE_FROM_ALL fuzz_parsers.cpp ../engines/protocol/channel.cpp
               ../engines/protocol/engine.cpp ../engines/protocol/protocol_replies.cpp)
target_link_libraries(gradfuzz-fuzz-parsers PRIVATE gradfuzz_ops)
target_link_options(gradfuzz-fuzz-parsers PRIVATE -fsanitize=fuzzer)
