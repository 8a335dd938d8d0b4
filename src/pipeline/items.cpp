#include "pipeline/items.h"

#include <algorithm>
#include <set>
#include <utility>

#include "pipeline/limits.h"
#include "pipeline/substitute.h"

namespace holdfast {
namespace {

std::uint32_t hash_of(std::string_view item) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>{}(item));
}

std::int64_t range_end(const std::string& text, Position where) {
  constexpr std::int64_t kLargest = 1'000'000'000'000'000'000;
  const auto number = parse_integer(text);
  if (!number || *number > kLargest || *number < -kLargest) {
    throw Mistake{where, "the ends of a range must be whole numbers, not '{}'", text};
  }
  return *number;
}

}  // namespace

Items::Items(Strings list) : kind_(Kind::list), list_(std::move(list)) {
  sort_index();
  std::vector<bool> repeated(list_.size());
  for (std::size_t i = 1; i < index_.size(); ++i) {
    const auto [hash, position] = index_[i];
    if (hash == index_[i - 1].first && find(list_[position]) != position) {
      repeated[position] = true;
      ++repeats_;
    }
  }
  if (repeats_ > 0) {
    Strings all = std::exchange(list_, {});
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (!repeated[i]) list_.push_back(std::move(all[i]));
    }
    sort_index();
  }
  size_ = list_.size();
}

void Items::sort_index() {
  index_.clear();
  index_.reserve(list_.size());
  for (std::uint32_t i = 0; i < list_.size(); ++i) index_.emplace_back(hash_of(list_[i]), i);
  std::ranges::sort(index_);
}

Items Items::declared(const ForEach& each, const Params& params) {
  Strings values;
  values.reserve(each.values.size());
  for (const auto& value : each.values) {
    values.push_back(substitute(value, params));
    if (values.back().empty() || values.back().size() > kMaxItemBytes) {
      throw Mistake{each.where, "'{:.80}' is empty, or past the limit of 64 KiB for an item",
                    value};
    }
  }
  if (each.source == ItemSource::list) return Items{std::move(values)};

  ensure(each.source == ItemSource::range);
  const std::int64_t first = range_end(values[0], each.where);
  const std::int64_t last = range_end(values[1], each.where);
  if (last < first)
    throw Mistake{each.where, "the range from {} to {} runs backwards", first, last};
  Items range;
  range.kind_ = Kind::range;
  range.first_ = first;
  range.size_ = static_cast<std::size_t>(last - first) + 1;
  range.width_ = values[0].starts_with('0') ? values[0].size() : 1;
  if (range.size_ > kMaxJobs) throw Mistake{each.where, "past the limit of 10 million jobs a run"};
  return range;
}

Items Items::from_lines(std::string_view text, std::string_view path) {
  Strings list;
  for (std::size_t line = 1; !text.empty(); ++line) {
    // Any line may start with a BOM, since lists get joined with cat.
    const std::string_view item = trim(without_bom(take_line(text)));
    if (item.empty()) continue;
    if (!is_text(item)) throw usage_error("{}:{}: not UTF-8 text; save it as UTF-8", path, line);
    if (item.size() > kMaxItemBytes) {
      throw usage_error("{}:{}: past the limit of 64 KiB for an item", path, line);
    }
    if (list.size() == kMaxJobs) {
      throw usage_error("{}:{}: past the limit of 10 million jobs a run", path, line);
    }
    list.emplace_back(item);
  }
  return Items{std::move(list)};
}

Items Items::among(const Strings& wanted) const {
  std::set<std::size_t> places;
  for (const auto& item : wanted) {
    if (const auto place = find(item)) places.insert(*place);
  }
  Strings list;
  for (const std::size_t place : places) list.push_back(at(place));
  Items some{std::move(list)};
  some.digest_of_all_ = digest();
  return some;
}

std::int64_t Items::digest() const {
  if (digest_of_all_) return *digest_of_all_;
  if (kind_ == Kind::range) return stable_hash(fmt::format("{} {} {}", first_, size_, width_));
  return stable_hash(join(list_, {"\0", 1}));
}

std::string Items::at(std::size_t index) const {
  if (kind_ == Kind::single) return "";
  if (kind_ == Kind::list) return list_[index];
  return fmt::format("{:0{}}", first_ + static_cast<std::int64_t>(index), width_);
}

std::optional<std::size_t> Items::find(std::string_view item) const {
  if (kind_ == Kind::list) {
    const std::uint32_t hash = hash_of(item);
    for (auto entry = std::ranges::lower_bound(index_, std::pair{hash, 0U});
         entry != index_.end() && entry->first == hash; ++entry) {
      if (list_[entry->second] == item) return entry->second;
    }
    return std::nullopt;
  }
  const std::size_t index = static_cast<std::size_t>(parse_integer(item).value_or(first_)) -
                            static_cast<std::size_t>(first_);
  if (index >= size_ || at(index) != item) return std::nullopt;
  return index;
}

}  // namespace holdfast
