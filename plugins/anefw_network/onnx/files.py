"""A model's file and its tensors. Weights are decoded, or read from their own files, only when a node needs them."""

from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto, SparseTensorProto, TensorProto, helper, numpy_helper

from anefw import note_inputs, read_file
from anefw.graph import Array
from anefw_network.translating import DamagedModelError, lies_within


def load_proto(path: Path) -> Any:
    try:
        model = ModelProto.FromString(read_file(path))
    except DecodeError:
        raise DamagedModelError("it is no ONNX model, or it is damaged or cut short") from None
    if not model.graph.output:
        raise DamagedModelError("it is no ONNX model, or one without outputs")
    attributes = (attribute.t for node in model.graph.node for attribute in node.attribute)
    locations = {_external(tensor).get("location", "") for tensor in (*model.graph.initializer, *attributes)}
    note_inputs(*(path.parent / location for location in locations if location and "\0" not in location))
    return model


def initializers(graph: Any) -> dict[str, Any]:
    return {one.name: one for one in graph.initializer} | {one.values.name: one for one in graph.sparse_initializer}


def read_tensor(tensor: Any, name: str, model_path: Path) -> Array:
    """A dense or a sparse one."""
    try:
        if isinstance(tensor, SparseTensorProto):
            values, indices = (read_tensor(part, name, model_path) for part in (tensor.values, tensor.indices))
            dense = np.zeros(tuple(tensor.dims), values.dtype)
            dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)] = values
            return dense
        if not tensor.data_type or tensor.data_type not in TensorProto.DataType.values():
            raise ValueError("it has no known element type")
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"its shape is {list(tensor.dims)}")
        if tensor.data_location == TensorProto.EXTERNAL:
            return _from_file(tensor, model_path)
        return np.asarray(numpy_helper.to_array(tensor))
    except OSError as error:
        raise DamagedModelError(f"the tensor {name!r} is in {error.filename}: {error.strerror}") from None
    except (ValueError, TypeError, IndexError, KeyError) as error:
        raise DamagedModelError(f"the tensor {name!r} is damaged: {error.__cause__ or error}") from None


def _external(tensor: Any) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def _from_file(tensor: Any, model_path: Path) -> Array:
    entry = _external(tensor)
    path = model_path.parent / entry.get("location", "")
    if not lies_within(path, model_path.parent, model_path):
        raise ValueError(f"its file {path} lies outside the model's folder")
    note_inputs(path)
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.data_type))
    offset = int(entry.get("offset", 0))
    is_plain = dtype.isbuiltin == 1 and dtype.kind in "fiub"
    size = path.stat().st_size
    length = int(entry.get("length", prod(tensor.dims) * dtype.itemsize if is_plain else size - offset))
    if not path.is_file() or not 0 <= offset <= offset + length <= size:
        raise ValueError(f"it needs {length} bytes from offset {offset} of {path}, which has {size}")
    data = np.fromfile(path, np.uint8, length, offset=offset)
    if is_plain:
        return np.asarray(data.view(dtype.newbyteorder("<")).reshape(tuple(tensor.dims)))
    inline = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data.tobytes())
    return np.asarray(numpy_helper.to_array(inline))
