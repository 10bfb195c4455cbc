// About ten seconds of work for a compiler: the benchmark and the demo compile this.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <regex>
#include <set>
#include <sstream>
#include <unordered_map>
#include <variant>
#include <vector>

template <int N> struct Key {
    int value;

    bool operator<(const Key &other) const
    {
        return value % (N + 2) < other.value % (N + 2);
    }
};

template <int N> std::size_t exercise(const std::vector<std::string> &words)
{
    std::map<Key<N>, std::variant<int, std::string, Key<N>>> table;
    std::vector<Key<N>> keys;
    for (const auto &word : words) {
        keys.push_back({static_cast<int>(word.size())});
        table[keys.back()] = word;
    }
    std::stable_sort(keys.begin(), keys.end());
    std::function<std::size_t()> size = [&] { return table.size() + keys.size(); };
    return size();
}

template <int... N>
std::size_t exercise_all(const std::vector<std::string> &words, std::integer_sequence<int, N...>)
{
    return (exercise<N>(words) + ...);
}

std::size_t count_matches(const std::vector<std::string> &words)
{
    std::regex pattern(words.front());
    auto matches = [&](const std::string &word) { return std::regex_match(word, pattern); };
    return std::count_if(words.begin(), words.end(), matches) +
           exercise_all(words, std::make_integer_sequence<int, 8>());
}
