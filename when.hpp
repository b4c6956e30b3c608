// A policy, exported by bdi-pomdp. It needs C++17 and nothing else.
//
// A table of 4 states over has_plan, blocked.
// decisions  agrees  rule
//     50.0%    100%  deliberate when not has_plan
//     25.0%    100%  act when has_plan and not blocked
//     25.0%    100%  deliberate when has_plan and blocked
// The rules give the table's answer in 100% of the decisions and 100% of the states met.

#ifndef BDI_POMDP_198c65de
#define BDI_POMDP_198c65de

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <optional>
#include <string_view>
#include <type_traits>

// No macro may replace a name that came from the policy.
#pragma push_macro("when")
#undef when
#pragma push_macro("has_plan")
#undef has_plan
#pragma push_macro("blocked")
#undef blocked

namespace when {
// This keeps the linker from mixing two policies of the same name.
inline namespace v198c65de {

namespace detail {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

struct Text {
  const char* data;
  std::size_t size;
  constexpr operator std::string_view() const noexcept { return {data, size}; }
};

inline constexpr int entry_bits = 1;
inline constexpr std::array<Text, 2> actions{{{"act", 3}, {"deliberate", 10}}};
inline constexpr std::array<std::uint64_t, 1> entries{{0xb}};

inline std::string_view action_name(int index) noexcept {
  return index < 0 ? std::string_view("") : actions[index];
}

inline int entry(std::uint64_t state) noexcept {
  const std::uint64_t bit = state * entry_bits, mask = (std::uint64_t{1} << entry_bits) - 1;
  return static_cast<int>(entries[bit / 64] >> bit % 64 & mask);
}

// The count of edges at or below a number, or -1 for NaN.
template <std::size_t N>
int bin(const std::array<double, N>& edges, double number) noexcept {
  if (std::isnan(number)) return -1;
  return static_cast<int>(std::upper_bound(edges.begin(), edges.end(), number) - edges.begin());
}

}  // namespace detail

struct Features {
  bool has_plan = true;  // set it to false when there is no plan
  bool blocked = false;
};

// The action's place among the policy's actions, or -1 if the features are not valid.
inline int action_index(const Features& f) noexcept {
  const int i0 = f.has_plan ? 1 : 0;
  if (i0 < 0) return -1;
  const int i1 = f.blocked ? 1 : 0;
  if (i1 < 0) return -1;
  std::uint64_t state = i0;
  state = state * 2 + i1;
  return detail::entry(state);
}

// Whether the policy has an answer. It has none for NaN, or for a value out of range.
inline bool valid(const Features& features) noexcept { return action_index(features) >= 0; }

// The action's name, or "" if the features are not valid.
inline std::string_view action(const Features& features) noexcept {
  return detail::action_name(action_index(features));
}

// Whether to plan again. If the features are not valid, that is the safe answer.
inline bool reconsider(const Features& features) noexcept { return action_index(features) != 0; }

}  // inline namespace
}  // namespace when

#pragma pop_macro("when")
#pragma pop_macro("has_plan")
#pragma pop_macro("blocked")

#endif
