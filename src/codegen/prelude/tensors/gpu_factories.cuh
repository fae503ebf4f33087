// Filling a new tensor.
#pragma once

#include "codegen/prelude/tensors/factory_elements.hpp"
#include "codegen/prelude/tensors/gpu_values.cuh"

namespace dsl::detail::prelude {

void FillValues::operator()(long index) const {
  if (filling == Filling::uniform)
    return with_pointer(values,
                        [&]<class T>(T* data) { data[index] = uniform_element<T>(key, index); });
  set_value(values, index * stride,
            filling == Filling::normal ? normal_element(key, index) : constant);
}

}  // namespace dsl::detail::prelude
