#include "codegen/cpu/cpu_access.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "codegen/sweep_queries.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

std::string_view row_prefetch(const Operand& gathered) {
  return gathered.aligned ? "prefetch" : "prefetch_unaligned";
}

}  // namespace

std::string CpuAccess::Address::sum(std::string_view last) const {
  std::vector<std::string> terms = fixed;
  if (!last.empty()) terms.emplace_back(last);
  return terms.empty() ? "0" : fmt::format("{}", fmt::join(terms, " + "));
}

std::string CpuAccess::Address::of_lane() const {
  if (index.empty()) return sum("");
  const std::string lane =
      list.empty() ? fmt::format("({} + l)", index) : fmt::format("{}[{} + l]", list, index);
  return sum(stride.empty() ? lane : fmt::format("{} * {}", lane, stride));
}

/// From one row of a run to the next, rows and columns go up by 1, and entries by `count`.
CpuAccess::Address CpuAccess::address_in_run(const Access& access) const {
  Address result;
  std::vector<std::string> steps;
  for (const Dimension& dimension : dimensions) {
    const Coordinate coordinate = access.*dimension.coordinate;
    if (coordinate == Coordinate::fixed) continue;
    const std::string stride = this->stride(access, dimension);
    const std::string times = stride.empty() ? "" : " * " + stride;
    if (coordinate == Coordinate::row || coordinate == Coordinate::column) {
      result.fixed.push_back((coordinate == Coordinate::row ? "i" : "cols[e]") + times);
      steps.push_back(stride.empty() ? "1" : stride);
    } else {
      result.fixed.push_back("(begin + e)" + times);
      steps.push_back("count" + times);
    }
  }
  if (steps.empty()) return result;
  result.index = "r";
  result.stride = steps.size() == 1 ? steps[0] : fmt::format("({})", fmt::join(steps, " + "));
  if (result.stride == "1") result.stride.clear();
  return result;
}

CpuAccess::Address CpuAccess::address(const Access& access, Context context) const {
  if (context == Context::rows) return address_in_run(access);
  Address result;
  for (const Dimension& dimension : dimensions) {
    const Coordinate coordinate = access.*dimension.coordinate;
    if (coordinate == Coordinate::fixed) continue;
    const std::string stride = this->stride(access, dimension);
    const bool listed = coordinate == Coordinate::column && step_.sweep().domain.on_pattern();
    const std::string ids =
        access.by_id() && &dimension == dimensions.data() ? names_[access.operand] + "_map" : "";
    if (coordinate == Coordinate::feature ||
        (coordinate != Coordinate::row && context == Context::entries)) {
      result.index = coordinate == Coordinate::feature ? "c" : listed ? "e" : "begin + e";
      result.stride = stride;
      result.list = listed ? "cols" : ids;
    } else {
      std::string index = coordinate == Coordinate::row ? "i" : listed ? "cols[e]" : "(begin + e)";
      if (!ids.empty()) index = fmt::format("{}[{}]", ids, index);
      result.fixed.push_back(fmt::format("{}{}{}", index, stride.empty() ? "" : " * ", stride));
    }
  }
  return result;
}

bool CpuAccess::has_panel(const Access& access) const {
  return std::ranges::count(strips_.panels, access, &Panel::access) > 0;
}

bool CpuAccess::is_written(const Panel& panel) const {
  return std::ranges::count(step_.written, panel.access.operand) > 0;
}

std::string CpuAccess::in_panel(const Access& access) const {
  return fmt::format("{}_panel.row(i) + {}", names_[access.operand],
                     access.uses(Coordinate::feature) ? "c" : "e");
}

std::string CpuAccess::moving(const Panel& panel, std::string_view way) const {
  const Dimension& across = dimensions[panel.access.row == Coordinate::row ? 1 : 0];
  return fmt::format("{0}_panel.{1}({0}, {2});", names_[panel.access.operand], way,
                     stride(panel.access, across));
}

void CpuAccess::open_panel(CodeWriter& out, const Panel& panel) const {
  const Extents& shape = step_.operands[panel.access.operand].shape;
  const bool flipped = panel.access.col == Coordinate::row;
  const std::string cols =
      panel.access.uses(Coordinate::feature)
          ? fmt::format("0, {}.count()",
                        features_name(step_.sweep().span_with(flipped ? shape.rows : shape.cols)))
          : "tile.first_entry, tile.last_entry";
  out.line("const Panel<T, {}, {}> {}_panel(scratch, tile, {});", strips_.rows, panel.pitch,
           names_[panel.access.operand], cols);
  if (!is_written(panel)) out.line("{}", moving(panel, "load"));
}

void CpuAccess::close_panel(CodeWriter& out, const Panel& panel) const {
  if (is_written(panel)) out.line("if (tile.stores_rows) {}", moving(panel, "store"));
}

bool CpuAccess::gathers(const Access& access) const {
  if (access.operand == none) return false;
  const Address at = address(access, Context::entries);
  return !at.list.empty() || !at.stride.empty() || access.uses(Coordinate::mapped);
}

std::string CpuAccess::read(const Value& value, Context context) const {
  const Access& access = value.access;
  if (has_panel(access)) return fmt::format("lanes.load({})", in_panel(access));
  const std::string& name = names_[access.operand];
  const Address at = address(access, context);
  const DType stored = step_.operands[access.operand].dtype;
  // The lanes widen 16-bit elements as they load them, and no others.
  const bool converts = compute_type(stored) != step_.sweep().dtype;

  std::string element;
  if (value.code == Value::Code::noise) {
    element = fmt::format("T(math::noise(key{}, {} + {}))", &value - step_.sweep().values.data(),
                          name, at.of_lane());
  } else if (value.code == Value::Code::band) {
    element = fmt::format("T(long({} + {}) <= 0)", name, at.of_lane());
  } else if (access.uses(Coordinate::mapped)) {
    const std::string stride =
        this->stride(access, dimensions[access.row == Coordinate::mapped ? 0 : 1]);
    const std::string_view lane = context == Context::rows ? " + (r + l) * count" : " + l";
    element = fmt::format("T(mapped({0}, {2}, {0}_map[begin + e{1}]))", name,
                          context == Context::scalar ? "" : lane, stride.empty() ? "1" : stride);
  } else if (context == Context::rows && !converts && !at.stride.empty()) {
    return fmt::format("lanes.load({} + {}, {})", name, at.sum("r * " + at.stride), at.stride);
  } else if (converts || at.index.empty() || !at.stride.empty()) {
    element = fmt::format(fmt::runtime(stored != step_.sweep().dtype ? "T({}[{}])" : "{}[{}]"),
                          name, at.of_lane());
  } else if (!at.list.empty()) {
    return fmt::format("lanes.gather({2}, {0} + {1})", at.list, at.index,
                       at.fixed.empty() ? name : fmt::format("{} + {}", name, at.sum("")));
  } else {
    return fmt::format("lanes.load({} + {})", name, at.sum(at.index));
  }
  if (context == Context::scalar) return element;
  if (at.index.empty()) return fmt::format("lanes.splat({})", element);
  return fmt::format("lanes.collect([&](int l) {{ return {}; }})", element);
}

std::string CpuAccess::prefetch(const Access& access, Context context, Index width) const {
  if (access.operand == none || step_.operands[access.operand].buffer == none) return "";
  if (access.by_id()) return prefetch_by_id(access, context);
  if (context == Context::entries && access.uses(Coordinate::feature)) return "";
  if (context == Context::gathered && access.uses(Coordinate::row)) {
    const std::string of_row = prefetch(access, Context::features, width);
    return of_row.empty() ? "" : "if (e == 0) " + of_row;
  }
  Address at = address(access, context);
  const std::string& name = names_[access.operand];
  const Index size = size_of(step_.operands[access.operand].dtype);
  if (context == Context::rows) {
    // A vector of rows has `count` vectors of values, and each turn of the loop asks for one.
    return access.uses(Coordinate::entry) && at.stride == "count"
               ? fmt::format("prefetch({}, begin + r * count + e * width<T> + {});", name,
                             stream_lead_bytes / size)
               : "";
  }
  if (access.uses(Coordinate::mapped)) {
    if (step_.sweep().domain.flat && step_.operands[access.operand].is_transposed) {
      const std::string step = stride(access, dimensions[0]);
      return fmt::format("prefetch_mapped<T>({0}, {1}, {0}_map + begin + e, count - e);", name,
                         step.empty() ? "1" : step);
    }
    return context == Context::gathered
               ? fmt::format("if (c == 0) prefetch({0}, {0}_map[ahead - columns + e]);", name)
               : "";
  }
  if (context == Context::gathered && access == Access{access.operand, Coordinate::column}) {
    const std::string step = stride(access, dimensions[0]);
    return fmt::format("if (c == 0) prefetch({}, ahead[e]{}{});", name, step.empty() ? "" : " * ",
                       step);
  }
  if (at.index.empty() || !at.list.empty() || !at.stride.empty()) return "";
  if (context == Context::entries) {
    const bool in_loop = !step_.sweep().domain.on_pattern();
    return fmt::format("prefetch({}, {} + {}{});", name, at.sum(in_loop ? at.index : "begin"),
                       stream_lead_bytes / size, in_loop ? ", e" : "");
  }
  if (at.fixed.empty()) return "";
  const std::string stride = at.fixed.front().substr(at.fixed.front().find('*'));
  if (context == Context::gathered) {
    return fmt::format("{}({}, ahead[e] {} + c, c);", row_prefetch(step_.operands[access.operand]),
                       name, stride);
  }
  // A whole wide row ahead is too far: it would push out what is being read.
  if (width * size > stream_lead_bytes) {
    return fmt::format("prefetch({}, i {} + c + {}, c);", name, stride,
                       stream_lead_bytes / 2 / size);
  }
  return fmt::format("prefetch({}, (i + {}) {} + c, c);", name,
                     ceil_div(stream_lead_bytes, width * size), stride);
}

/// Only whole rows of features repay it.
std::string CpuAccess::prefetch_by_id(const Access& access, Context context) const {
  constexpr Index rows_ahead = 16;
  if (access.col != Coordinate::feature || !stride(access, dimensions[1]).empty() ||
      context == Context::entries)
    return "";
  const std::string later = access.row == Coordinate::entry
                                ? "ahead - columns + e"
                                : fmt::format("i + {0} < tile.last_row ? i + {0} : i", rows_ahead);
  if (access.row == Coordinate::row && context == Context::gathered) return "";
  return fmt::format("{2}({0}, {0}_map[{1}] * {0}_row + c, c);", names_[access.operand], later,
                     row_prefetch(step_.operands[access.operand]));
}

std::string CpuAccess::prefetch_in_group(const Access& access) const {
  if (!access.uses(Coordinate::entry) || gathers(access)) return "";
  return fmt::format(" prefetch({}, begin + e + {});", name_of(access),
                     stream_lead_bytes / element_bytes(access));
}

std::string CpuAccess::prefetch_of_later_entry(const Access& access) const {
  if (access.operand == none || step_.operands[access.operand].buffer == none ||
      access != Access{access.operand, Coordinate::column})
    return "";
  const std::string step = stride(access, dimensions[0]);
  return fmt::format(" prefetch({}, later_column(columns, begin + e, entries){}{});",
                     name_of(access), step.empty() ? "" : " * ", step);
}

bool CpuAccess::may_stream(const Store& store) const {
  if (store.span.level != Level::features && store.span.level != Level::entry) return false;
  const Address at = address(
      store.access, store.span.level == Level::features ? Context::features : Context::entries);
  return step_.operands[store.access.operand].pattern == no_pattern && at.stride.empty() &&
         !at.index.empty();
}

std::string CpuAccess::write(const Store& store, std::string_view value, Context context) const {
  const Access& access = store.access;
  if (has_panel(access)) return fmt::format("lanes.stash({}, {});", in_panel(access), value);
  const std::string& name = names_[access.operand];
  const Address at = address(access, context);
  if (context == Context::scalar) return fmt::format("{}[{}] = {};", name, at.sum(""), value);
  if (at.stride.empty()) {
    return fmt::format("lanes.store({} + {}, {}{});", name, at.sum(at.index), value,
                       context != Context::rows && may_stream(store) ? ", " + streams(store) : "");
  }
  return fmt::format("lanes.scatter({} + {}, {}, {});", name,
                     at.sum(fmt::format("({}) * {}", at.index, at.stride)), at.stride, value);
}

}  // namespace dsl::detail
