"""astropy and pint quantities: order statistics keep the unit."""

import math
from functools import partial
from typing import Any

import numpy as np

from fastops._core.containers import Adapter, as_weights
from fastops._core.measures import Output
from fastops._core.op import Elementwise, Reduction
from fastops._dispatch import apply, unbox


def _pint_difference(x: Any) -> Any:
    """The unit of a difference: delta degrees for Celsius, and dB for dBm."""
    quantity = type(x)
    zero, one, two = (quantity(float(n), x.units).to_root_units().magnitude for n in range(3))
    if zero and math.isclose(one / zero, two / one):  # a logarithmic scale
        for unit in ("decibel", "neper", "octave", "decade"):
            if math.isclose(one / zero, quantity(1.0, unit).to_root_units().magnitude):
                return unit
        raise TypeError(f"pint has no unit for a difference of {x.units}: convert x to decibels")
    return (quantity(1.0, x.units) - quantity(1.0, x.units)).units


def _magnitude(x: Any) -> Any:
    return x.magnitude if hasattr(x, "magnitude") else x.value


def _with_unit(x: Any, values: Any, kind: Output) -> Any:
    if not kind.may_miss:
        return values
    if hasattr(x, "magnitude"):
        return type(x)(unbox(values), _pint_difference(x) if kind is Output.SPREAD else x.units)
    if kind is Output.SPREAD:  # not a Latitude or a magnitude in some band, but a difference of two
        zero = x.__class__(0, x.unit) if hasattr(x.unit, "physical_unit") else 0 * x.unit
        return values << (zero - zero).unit
    return x._new_view(values)


class UnitAdapter(Adapter):
    kind = "quantity with a unit"

    def reduce(
        self, op: Reduction, x: Any, where: Any = None, weights: Any = None
    ) -> tuple[Any, ...]:
        outputs = apply(*op.with_operands(_magnitude(x), where, weights))
        return tuple(map(partial(_with_unit, x), outputs, op.measure.outputs))

    def as_weights(self, weights: Any) -> Any:
        return as_weights(_magnitude(weights))  # since scaling them changes nothing

    def map(self, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
        raise TypeError(
            f"{op.name} would drop the unit of a quantity. Pass its values in the unit you want."
        )

    def keeps_kind_in_numpy(self, x: Any) -> bool:
        return not (isinstance(x, np.ndarray) and hasattr(x, "mask"))  # astropy's own, for a Masked

    def check_out(self, out: Any, output: Any) -> None:
        super().check_out(out, output)
        if hasattr(out, "magnitude") != hasattr(output, "magnitude"):
            raise TypeError("out must be a quantity of the same library as x")
        if hasattr(out, "magnitude") and out.dtype.kind != "f" and out.units != output.units:
            raise TypeError(f"out of dtype {out.dtype} cannot take {output.units} as {out.units}")


ADAPTER = UnitAdapter()
