"""astropy and pint quantities: order statistics keep the unit."""

from typing import Any

from fastops._core.containers import Adapter
from fastops._core.op import Elementwise, Reduction
from fastops._dispatch import apply, unbox


class UnitAdapter(Adapter):
    kind = "quantity with a unit"

    def reduce(self, op: Reduction, x: Any) -> tuple[Any, ...]:
        is_pint = hasattr(x, "magnitude")
        values, *indices = apply(op, (x.magnitude if is_pint else x.value,))
        is_spread = op.statistic.mad_scale is not None
        if is_pint:
            # A spread of Celsius is in delta degrees, the unit of a difference.
            one = type(x)(1.0, x.units)
            return type(x)(unbox(values), (one - one).units if is_spread else x.units), *indices
        if is_spread:  # not a Latitude or a magnitude in some band, but a difference of two
            zero = x.__class__(0, x.unit) if hasattr(x.unit, "physical_unit") else 0 * x.unit
            return values << (zero - zero).unit, *indices
        return x._new_view(values), *indices

    def map(self, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
        raise TypeError(
            f"{op.name} would drop the unit of a quantity. Pass its values in the unit you want."
        )

    def check_out(self, out: Any, output: Any) -> None:
        super().check_out(out, output)
        if hasattr(out, "magnitude") != hasattr(output, "magnitude"):
            raise TypeError("out must be a quantity of the same library as x")
        if hasattr(out, "magnitude") and out.dtype.kind != "f" and out.units != output.units:
            raise TypeError(f"out of dtype {out.dtype} cannot take {output.units} as {out.units}")


ADAPTER = UnitAdapter()
