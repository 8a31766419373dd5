"""Opens a view, and sends the array inside through dispatch again."""

from typing import Any

from fastops._core.containers import Adapter
from fastops._core.lanes import Axes
from fastops._core.op import Elementwise, Op, Reduction
from fastops._core.views import View
from fastops._dispatch import apply, deliver


class ViewAdapter(Adapter):
    """A subclass turns another library's views into ours."""

    kind = "view"

    def open(self, x: Any) -> View:
        view: View = x
        return view

    def as_view(self, op: Reduction, x: Any) -> View:
        view = self.open(x)
        if op.lanes != Axes():
            raise TypeError(
                f"x is a {type(x).__name__}, which says what the lanes are: {op.name} then takes "
                "no axis and no keepdim"
            )
        return view

    def reduce(
        self, op: Reduction, x: Any, where: Any = None, weights: Any = None
    ) -> tuple[Any, ...]:
        view = self.as_view(op, x)
        others = view.adapt(where, "where"), view.adapt(weights, "weights")
        return tuple(
            map(view.relabel, apply(*op.replace(lanes=view.lanes).with_operands(view.x, *others)))
        )

    def map(self, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
        raise TypeError(f"{op.name} takes arrays: only an order statistic takes a view")

    def accepts_out(self, out: Any) -> bool:
        return True  # only the result tells

    def apply_into(
        self, op: Op, inputs: tuple[Any, ...], name: str | None, outs: tuple[Any, ...]
    ) -> tuple[Any, ...]:
        return deliver(outs, self.apply(op, inputs, name))

    def group(self, x: Any, by: Any, axis: Any) -> Any:
        raise TypeError(
            "x is a view already: to group by several keys, pass a tuple as by, and to group "
            "windows, make them with fastops.rolling"
        )

    def find_window_axes(self, x: Any, axis: Any, count: int | None) -> Any:
        raise TypeError(
            f"x is a {type(x).__name__}, which is a view already: only fastops.rolling and "
            "fastops.hampel take one, and that from fastops.grouped"
        )

    def to_numpy(self, x: Any, name: str) -> Any:
        raise TypeError(f"{name} is a view of groups or windows, not an array")


ADAPTER = ViewAdapter()
