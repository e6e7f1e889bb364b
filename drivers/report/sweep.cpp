#include <fmt/format.h>

#include <array>
#include <numeric>

#include "output/facts.hpp"
#include "questions/method.hpp"
#include "report/canvas.hpp"
#include "report/figures.hpp"
#include "report/marginal.hpp"

namespace sgdcast::report {
namespace {

constexpr size_t most_variables = 8;
constexpr size_t most_mapped = 400;

std::string time_dimension(const Variable& variable) {
  return has(variable.dimensions, "t") ? "t" : has(variable.dimensions, "t_index") ? "t_index" : "";
}

// At the point's own last time, if the variable runs over time.
double final_value(const Group& group, const Variable& variable, const Position& at) {
  const double last = variable.read(offset(group, variable, at), 1)[0];
  if (!std::isnan(last) || time_dimension(variable).empty()) return last;
  Vector values = along(group, variable, time_dimension(variable), at);
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return values.empty() ? last : values.back();
}

Vector final_values(const Group& group, const Variable& variable, const std::string& key,
                    const std::vector<size_t>& indices, Position at) {
  Vector values;
  for (const size_t index : indices) {
    at[key] = index;
    values.push_back(final_value(group, variable, at));
  }
  return values;
}

// Variables with one number for each point of the sweep, at the last time.
Names swept_numbers(const Result& result, const Names& keys) {
  Names names{"loss",     "test_loss", "excess_loss",     "generalization_error", "objective",
              "max_rate", "mean_time", "hit_probability", "mean_square",          "limit"};
  for (const Group& group : result.groups) {
    for (const Variable& variable : group.variables) {
      const bool tells = !variable.is_coordinate() && !variable.name.ends_with("_stderr") &&
                         !variable.name.starts_with("warned_") &&
                         !has({"t", "runs", "learning_rate", "error_estimate", "point_status"}, variable.name);
      if (tells && !has(names, variable.name)) names.push_back(variable.name);
    }
  }
  std::erase_if(names, [&](const std::string& name) {
    const std::vector<const Group*> groups = holders(result, name);
    if (groups.empty()) return true;
    const Names& dimensions = groups[0]->at(name).dimensions;
    const auto is_single = [&](const auto& d) {
      return has(keys, d) || coordinate_of(d) == "t" || groups[0]->at(d).size() == 1;
    };
    return !has(dimensions, keys[0]) || !std::ranges::all_of(dimensions, is_single);
  });
  return names;
}

// A key's values come in the order that the user wrote them.
std::vector<size_t> increasing(const Group& group, const std::string& key) {
  const Vector& values = group.at(key).values;
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return values[i]; });
  return order;
}

Vector picked(const Vector& values, const std::vector<size_t>& order) {
  Vector chosen;
  chosen.reserve(order.size());
  for (const size_t index : order) chosen.push_back(values[index]);
  return chosen;
}

std::string setting(const std::string& key, const std::string& value) {
  return key.substr(key.find('.') + 1) + " = " + value;
}

class Sweep {
 public:
  // The two keys with the most values span the figures, and the others stay at their first.
  explicit Sweep(const Result& result) : result_(result), keys_(sweep_keys(result)) {
    const Group& group = result.groups[0];
    std::erase_if(keys_, [&](const std::string& key) { return filled(group, key) == nullptr; });
    names_ = keys_.empty() ? Names() : swept_numbers(result, keys_);
    std::ranges::stable_sort(keys_, std::greater(), [&](const std::string& key) { return group.at(key).size(); });
    for (const std::string& key : keys_) first_[key] = 0;
    for (; keys_.size() > 2 || (keys_.size() == 2 && group.at(keys_[1]).size() == 1); keys_.pop_back())
      add_sentence(held_, held(group, keys_.back()));
  }

  void add(Figures& figures) const {
    if (keys_.empty()) return;
    size_t drawn = 0;
    for (const std::string& name : names_) {
      const bool by_first = depends_on(name, keys_[0]);
      const bool by_second = keys_.size() == 2 && depends_on(name, keys_[1]);
      if (drawn > 0 && !by_first && !by_second) continue;
      for (const Group* group : holders(result_, name)) {
        if (by_first && by_second && !is_labelled(keys_[1]) && group->at(keys_[1]).size() > 2)
          figures.push_back(map(*group, group->at(name)));
      }
      figures.push_back(draw(against(name, by_first == by_second ? keys_ : Names{keys_[by_first ? 0 : 1]})));
      if (++drawn == most_variables) break;
    }
    const Group& best = result_.groups[0];
    for (const char* name : {"loss", "excess_loss", "generalization_error", "survival"}) {
      const Variable* variable = filled(best, name);
      if (variable != nullptr && !time_dimension(*variable).empty())
        figures.push_back(family(best, *variable, time_dimension(*variable)));
    }
    if (const Variable* density = filled(best, "density")) {
      for (const std::string& axis : density_axes(result_, best)) figures.push_back(family(best, *density, axis));
    }
  }

 private:
  bool depends_on(const std::string& name, const std::string& key) const {
    const Names other = keys_.size() == 1 ? Names() : Names{keys_[key == keys_[0] ? 1 : 0]};
    for (const Group* group : holders(result_, name)) {
      for (Position at : positions(*group, other, most_mapped)) {
        at.insert(first_.begin(), first_.end());
        const Vector values = final_values(*group, group->at(name), key, increasing(*group, key), at);
        const auto differ = [](double a, double b) { return a != b && !(std::isnan(a) && std::isnan(b)); };
        if (std::ranges::adjacent_find(values, differ) != values.end()) return true;
      }
    }
    return false;
  }

  bool is_labelled(const std::string& key) const { return result_.attributes.contains("labels:" + key); }

  std::string held(const Group& group, const std::string& key) const {
    return fmt::format("At {} = {}.", key, entry_names(result_, group, key)[0]);
  }

  // Values that are not numbers stand at their indices, so the caption has to name them.
  std::string caption(const Group& group, const std::string& key) const {
    std::string text = held_;
    if (!is_labelled(key)) return text;
    const Names names = entry_names(result_, group, key);
    for (size_t k = 0; k < names.size(); ++k)
      add_sentence(text, fmt::format("{:g}: {}.", group.at(key).values[k], names[k]));
    return text;
  }

  static Axis key_axis(const Group& group, const std::string& key) {
    const Vector values = picked(group.at(key).values, increasing(group, key));
    return {key, values[0] > 0 && is_geometric(values)};
  }

  std::string title(const Group& group, const Variable& variable) const {
    if (time_dimension(variable).empty()) return capitalised(variable.long_name);
    const bool shared =
        group.at("t").is_coordinate() && !first_.contains("question.until") && !first_.contains("question.times");
    return capitalised(variable.long_name) +
           (shared ? " at t = " + format_number(group.at("t").values.back()) : " at the last time");
  }

  static Series along_key(const Group& group, const Variable& variable, const std::string& key, const Position& at) {
    const std::vector<size_t> order = increasing(group, key);
    const Variable* error = filled(group, variable.name + "_stderr");
    return {.x = picked(group.at(key).values, order),
            .y = final_values(group, variable, key, order, at),
            .error = error == nullptr ? Vector() : final_values(group, *error, key, order, at)};
  }

  // With one key, the methods over each other. With two, colour tells the values of the second apart.
  LinePlot against(const std::string& name, const Names& keys) const {
    const std::vector<const Group*> groups = holders(result_, name);
    const Group& first = *groups[0];
    LinePlot plot{title(first, first.at(name)), key_axis(first, keys[0]), {name}, {}, caption(first, keys[0])};
    const bool two = keys.size() == 2;
    const std::vector<size_t> rows = two ? spread(first.at(keys[1]).size(), 5) : std::vector<size_t>{0};
    for (size_t k = 0; two && k < rows.size(); ++k)
      plot.series.push_back({setting(keys[1], entry_names(result_, first, keys[1])[rows[k]]), {k}});
    for (const Group* group : groups) {
      Style style = method_style(result_, *group);
      style.line = style.line || groups.size() == 1;
      style.dots = style.dots || (group->at(keys[0]).size() <= 12 && std::ranges::none_of(result_.groups, is_sampled));
      for (size_t k = 0; k < rows.size(); ++k) {
        Position at = first_;
        at[keys.back()] = rows[k];
        if (two) style.colour = k;
        plot.series.emplace_back(along_key(*group, group->at(name), keys[0], at)).style = style;
      }
      if (two) style.colour = black;
      plot.series.push_back({group->name, style});
    }
    plot.y.log = spans_decades(plot.series);
    plot.y.range = below_explosions(plot);
    return plot;
  }

  // Unstable points reach 1e300 before they overflow, and would leave no room for the others.
  static Extent readable(Vector values) {
    std::erase_if(values, [](double value) { return !(value > 0) || value == inf; });
    if (values.empty()) return {};
    std::ranges::sort(values);
    const double ceiling = 1e4 * values[values.size() / 4];
    return values.back() > 1e4 * ceiling ? Extent{values[0], ceiling} : Extent();
  }

  static Extent below_explosions(LinePlot& plot) {
    Vector values;
    for (const Series& series : plot.series) append(values, series.y);
    const Extent range = plot.y.log ? readable(values) : Extent();
    if (!range.empty()) add_sentence(plot.caption, "Values far above the rest leave the frame.");
    return range;
  }

  Figure map(const Group& group, const Variable& variable) const {
    HeatMap map{title(group, variable) + ": " + group.name, key_axis(group, keys_[0]), key_axis(group, keys_[1])};
    const auto thinned = [&](const std::string& key) {
      const std::vector<size_t> order = increasing(group, key);
      std::vector<size_t> kept = spread(order.size(), most_mapped);
      for (size_t& index : kept) index = order[index];
      return kept;
    };
    const std::vector<size_t> columns = thinned(keys_[0]);
    const std::vector<size_t> rows = thinned(keys_[1]);
    map.xs = picked(group.at(keys_[0]).values, columns);
    map.ys = picked(group.at(keys_[1]).values, rows);
    Position at = first_;
    for (const size_t column : columns) {
      at[keys_[0]] = column;
      append(map.values, final_values(group, variable, keys_[1], rows, at));
    }
    map.colour = {variable.name, spans_decades(map.values)};
    map.caption = caption(group, keys_[0]);
    if (map.colour.log) map.colour.range = readable(map.values);
    if (!map.colour.range.empty()) add_sentence(map.caption, "The darkest shade includes values above the scale.");
    return draw(map);
  }

  // Curves over time or densities, for some values of the first key.
  Figure family(const Group& group, const Variable& variable, const std::string& dimension) const {
    const bool timed = coordinate_of(dimension) == "t";
    LinePlot plot{(timed ? capitalised(variable.long_name) : title(group, variable)) + ": " + group.name,
                  {axis_label(group, coordinate_of(dimension))},
                  {variable.name},
                  {},
                  held_};
    if (keys_.size() == 2) add_sentence(plot.caption, held(group, keys_[1]));
    const Names labels = entry_names(result_, group, keys_[0]);
    Position at = first_;
    for (const size_t index : spread(labels.size(), 6)) {
      at[keys_[0]] = index;
      Series series = timed ? series_along(group, variable, dimension, at)
                            : Series{.y = marginal(group, density_axes(result_, group), {dimension}, at)};
      series.x = coordinates(group, dimension, at);
      plot.x.log = plot.x.log || (timed && is_geometric(series.x));
      series.label = setting(keys_[0], labels[index]);
      series.style = {plot.series.size(), plot.series.size()};
      const Extent window = timed ? Extent() : bulk(series.x, series.y);
      plot.x.range.include(std::array{window.low, window.high});
      plot.series.push_back(std::move(series));
    }
    plot.y.log = timed && variable.name != "survival" && spans_decades(plot.series);
    return draw(plot);
  }

  const Result& result_;
  Names keys_;
  Names names_;
  Position first_;
  std::string held_;
};

}  // namespace

void add_sweep(Figures& figures, const Result& result) {
  if (!result.groups.empty()) Sweep(result).add(figures);
}

}  // namespace sgdcast::report
