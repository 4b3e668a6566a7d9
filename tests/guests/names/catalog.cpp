// build: g++ -O2 -g
// libs: -lfmt
// Real libraries whose functions have names of a thousand characters.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

using nlohmann::json;

namespace shop {
struct Item {
    std::string name;
    double price;
};

struct Catalog {
    std::vector<Item> items;

    __attribute__((noinline)) void load(const std::string &text) {
        for (auto &entry : json::parse(text))
            items.push_back({entry["name"].get<std::string>(), entry["price"].get<double>()});
    }

    template <class Format> __attribute__((noinline)) std::string render(Format format) const {
        std::string text;
        for (auto &item : items) text += format(item);
        return text;
    }
};
}

int main() {
    json list = json::array();
    for (int i = 0; i < 2000; i++)
        list.push_back({{"name", fmt::format("a rather long item name {}", i)}, {"price", i * 1.25}});
    shop::Catalog catalog;
    catalog.load(list.dump());
    auto names = catalog.render([](const shop::Item &item) { return fmt::format("{:>30}\n", item.name); });
    auto prices = catalog.render([](const shop::Item &item) { return fmt::format("{:.2f}\n", item.price); });
    fmt::print("{}\n", names.size() + prices.size());
}
