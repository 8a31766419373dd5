"""What each op should give, in plain NumPy. It imports nothing from the rest of fastops.

A reference has its op's signature, with arrays for tensors. It raises `Refused` or returns a
`Call`, and reads no large array before `Call.compute`.
"""

from collections.abc import Callable

from fastops.apitest.reference import elementwise, order, triangle
from fastops.apitest.reference.call import Call

REFERENCES: dict[str, Callable[..., Call]] = (
    elementwise.REFERENCES | order.REFERENCES | triangle.REFERENCES
)
