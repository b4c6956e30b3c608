// Puts the questions on standard input to exported headers, and prints the answers.
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

using Words = std::vector<std::string>;

inline double number(const std::string& word) { return std::strtod(word.c_str() + 1, nullptr); }

inline std::string text(const std::string& word) {
  std::string bytes;
  for (std::size_t at = 1; at < word.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(word.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

// A word is a value after a letter for its type.
template <class Field>
void set(Field& field, const std::string& word) {
  if constexpr (std::is_arithmetic_v<Field>) {
    field = static_cast<Field>(number(word));
  } else if constexpr (std::is_same_v<Field, std::optional<double>>) {
    if (word != "-") field = number(word);
  } else if constexpr (std::is_constructible_v<Field, int, int>) {
    if (word == "-") field = std::nullopt;
    else field = {std::stoi(word.substr(1)), std::stoi(word.substr(word.find(',') + 1))};
  } else {
    if (word[0] == 't') field = text(word);
    if (word[0] == 'i') field = std::stoll(word.substr(1));
    if (word[0] == 'd') field = number(word);
    if (word[0] == 'b') field = word == "b1";
    if (word[0] == '-') field = nullptr;
  }
}

template <class... Fields>
void set_all([[maybe_unused]] const Words& words, Fields&... fields) {
  [[maybe_unused]] std::size_t at = 0;
  ((at < words.size() ? set(fields, words[at++]) : void()), ...);
}

inline void say(bool valid, double answer, std::string_view action) {
  long sum = 0;
  for (const unsigned char c : action) sum += c < 128 ? c : 0;
  if (valid) std::printf("%.17g %ld\n", answer, sum);
  else std::puts(action.empty() ? "refused" : "refused with an action");
}

void ask(int policy, const std::string& method, const Words& words);

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream stream(line);
    int policy;
    std::string method;
    stream >> policy >> method;
    ask(policy, method, {std::istream_iterator<std::string>(stream), {}});
  }
}
