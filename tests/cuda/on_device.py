"""Lets the CPU's checks drive a GPU: arrays go there with their strides, and results return."""

import numpy as np

import fastops


def is_supported(x):
    return x.dtype.isnative and x.ctypes.data % x.itemsize == 0


def upload(x):
    """A numba array with the layout of x. One that a device cannot read gets a plain layout."""
    from numba import cuda

    if not is_supported(x):
        x = x.astype(x.dtype.newbyteorder("="))
    if not x.size:
        return cuda.device_array(x.shape, x.dtype)
    low, high = np.lib.array_utils.byte_bounds(x)
    corner = x[(*(slice(-1, None) if step < 0 else slice(1) for step in x.strides), ...)]
    span = np.lib.stride_tricks.as_strided(corner.reshape(1).view(np.uint8), (high - low,), (1,))
    return view(cuda.to_device(span.copy()), x.ctypes.data - low, x.shape, x.strides, x.dtype)


def view(memory, start, shape, strides, dtype):
    from numba import cuda

    interface = memory.__cuda_array_interface__
    interface |= {"shape": shape, "strides": strides, "typestr": dtype}
    interface["data"] = (interface["data"][0] + start, False)
    return cuda.from_cuda_array_interface(interface, owner=memory)


def download(array):
    from numba import cuda

    assert isinstance(array, cuda.devicearray.DeviceNDArray)
    return fastops.to_tensor(array).numpy()[()]


def call(name, *inputs, **options):
    """The public function, with the arrays among x and y on the device."""
    count = 1 if "quantile" in name else 2  # q stays on the host
    moved = [upload(x) if isinstance(x, np.ndarray) else x for x in inputs[:count]]
    result = getattr(fastops, name)(*moved, *inputs[count:], **options)
    return result._make(map(download, result)) if isinstance(result, tuple) else download(result)


class Functions:
    """Stands in for the module `fastops`. Every result but a logarithm must have the CPU's bits."""

    def __getattr__(self, name):
        def function(*inputs, **options):
            if not any(isinstance(x, np.ndarray) for x in inputs):
                inputs = (np.asarray(inputs[0]), *inputs[1:])
            got = call(name, *inputs, **options)
            if name != "log":
                want = getattr(fastops, name)(*inputs, **options)
                for a, b in (
                    zip(got, want, strict=True) if isinstance(got, tuple) else [(got, want)]
                ):
                    assert (a.dtype, a.shape) == (b.dtype, b.shape)
                    assert a.tobytes() == b.tobytes(), (name, options, a, b)
            return got

        return function
