#include "codegen/cuda/cuda_access.hpp"

#include "ir/gpu_work.hpp"

namespace dsl::detail {
namespace {

std::string joined(std::string_view a, std::string_view sign, std::string_view b) {
  return a.empty() || b.empty() ? fmt::format("{}{}", a, b) : fmt::format("{} {} {}", a, sign, b);
}

}  // namespace

std::string CudaAccess::Address::element() const {
  const std::string offset = joined(fixed, "+", joined(index, "*", stride));
  return offset.empty() ? "0" : offset;
}

CudaAccess::Address CudaAccess::address(const Access& access, Context context) const {
  const bool on_pattern = step_.sweep().domain.on_pattern();
  Address at;
  for (const Dimension& dimension : dimensions) {
    const Coordinate coordinate = access.*dimension.coordinate;
    if (coordinate == Coordinate::fixed) continue;
    const std::string step = stride(access, dimension);
    const auto through_ids = [&](std::string_view index) {
      return access.by_id() && &dimension == dimensions.data()
                 ? fmt::format("{}_map[{}]", names_[access.operand], index)
                 : std::string(index);
    };
    if (coordinate == Coordinate::row ||
        (coordinate != Coordinate::feature && context == Context::gathered)) {
      const std::string_view index = coordinate == Coordinate::row      ? "i"
                                     : coordinate == Coordinate::column ? "j"
                                                                        : "entry";
      at.fixed = joined(at.fixed, "+", joined(through_ids(index), "*", step));
      continue;
    }
    at.stride = step;
    if (coordinate == Coordinate::mapped) {
      at.index = names_[access.operand] + "_map[c]";
    } else {
      at.index = through_ids(coordinate == Coordinate::column && on_pattern ? "columns[c]" : "c");
    }
  }
  return at;
}

std::string CudaAccess::pointer(const Access& access, const Address& at) const {
  return joined(names_[access.operand], "+", at.fixed);
}

std::string_view CudaAccess::alignment(const Access& access, Context context) const {
  if (context == Context::entries) return "";
  const Operand& operand = step_.operands[access.operand];
  const Strides& layout = operand.layout;
  const Extent between_rows = access.row == Coordinate::feature ? layout.col : layout.row;
  const Extent width = access.row == Coordinate::feature ? operand.shape.rows : operand.shape.cols;
  const Index run = run_length(step_.sweep(), step_.sweep().span_with(width));
  const bool whole_runs = layout.offset.is_multiple_of(run) && layout.batch.is_multiple_of(run) &&
                          between_rows.is_multiple_of(run);
  return run > 1 && operand.aligned && whole_runs ? "<aligned>" : "";
}

std::string CudaAccess::read(int id, Context context, std::string_view positions) const {
  const Value& value = step_.sweep().values[id];
  const Operand& operand = step_.operands[value.access.operand];
  const std::string& name = names_[value.access.operand];
  const Address at = address(value.access, context);

  std::string element = operand.on_host ? name : fmt::format("{}[{}]", name, at.element());
  if (is_narrow(operand.dtype)) element = fmt::format("T({})", element);
  if (value.code == Value::Code::noise) {
    element = fmt::format("math::noise(key{}, {} + {})", id, name, at.element());
  } else if (value.code == Value::Code::band) {
    element = fmt::format("long({} + {}) <= 0", name, at.element());
  } else if (value.access.uses(Coordinate::mapped)) {
    element = fmt::format("{} < 0 ? T(0) : {}", at.index, element);
  } else if (at.index == "c" && at.stride.empty() &&
             compute_type(operand.dtype) == step_.sweep().dtype && !operand.on_host) {
    return fmt::format("{}.load{}({})", positions, alignment(value.access, context),
                       pointer(value.access, at));
  }
  if (context == Context::scalar) return element;
  if (at.index.empty()) return fmt::format("{}.splat({})", positions, element);
  return fmt::format("{}.collect([&](long c) {{ return {}; }})", positions, element);
}

std::string CudaAccess::write(const Store& store, std::string_view value, Context context,
                              std::string_view positions) const {
  const Address at = address(store.access, context);
  if (context == Context::scalar)
    return fmt::format("{}[{}] = {};", names_[store.access.operand], at.element(), value);
  if (at.stride.empty())
    return fmt::format("{}.store{}({}, {});", positions, alignment(store.access, context),
                       pointer(store.access, at), value);
  return fmt::format("{}.scatter({}, {}, {});", positions, pointer(store.access, at), at.stride,
                     value);
}

}  // namespace dsl::detail
