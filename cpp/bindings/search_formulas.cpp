#include "search.hpp"
#include "search/row_sets.hpp"

namespace algolearn::search {

void register_formulas(py::module_& module) {
  module.def("count_shared", [](const Array<Bits>& sets, const Array<Bits>& rows) {
    require(sets.ndim() == 2 && rows.size() == sets.shape(1));
    Integers shared(sets.shape(0));
    count_shared(sets.data(), sets.shape(0), rows.size(), rows.data(), shared.mutable_data());
    return shared;
  });
}

}  // namespace algolearn::search
