#pragma once

namespace cellflow {

// Specialise Codec so that a type can be traced, checkpointed and accepted as plain data. Declare the specialisation
// before the type is first used:
//
//   template <>
//   struct cellflow::Codec<Point> {
//     static Value encode(const Point& p) { return Map{{"x", p.x}, {"y", p.y}}; }
//     static Point decode(const Value& v) { return {v.at("x").as<double>(), v.at("y").as<double>()}; }
//   };
//
// Tracing needs only encode(). Several threads may call either function at once, and decode() must undo encode().
template <class T>
struct Codec {};

}  // namespace cellflow
