import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

SECOND = torch.device("cpu", 1)
# These may take sizes from the CPU.
CROSSING = {"lstm", "_pack_padded_sequence", "_pad_packed_sequence"}
CROSSING |= {"_has_compatible_shallow_copy_type"}


def is_away(tensor):
    return getattr(tensor.untyped_storage(), "away", False)


class SecondDevice(TorchFunctionMode):
    """Makes ``cpu:1`` as strict as a GPU: its tensors do not mix with the CPU's."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        away = any(map(is_away, tensors))
        devices = [
            torch.device(leaf)
            for leaf in leaves
            if isinstance(leaf, torch.device | str) and str(leaf).startswith("cpu")
        ]
        if name == "__get__" and function.__self__.__name__ == "device":
            return SECOND if away else torch.device("cpu")
        if name in ("__set__", "__deepcopy__", "copy_"):
            result = function(*args, **kwargs)
            if result is not None:
                result.untyped_storage().away = is_away(args[0])
            return result
        if name in ("to", "cpu"):
            away = name == "to" and (
                devices[0] == SECOND if devices else is_away(tensors[-1])
            )
            result = function(*args, **kwargs)
            result = result if is_away(result) == away else result.clone()
        else:
            assert not (away and name in ("numpy", "__array__")), "call .cpu() first"
            if name in ("__getitem__", "__setitem__"):
                assert is_away(args[0]) or not away, "a CPU tensor has a foreign index"
            elif away and name not in CROSSING:
                assert all(is_away(t) or not t.ndim for t in tensors), f"{name} mixes"
            away = devices[0] == SECOND if devices else away
            result = function(*args, **kwargs)
        for leaf in tree_leaves(result):
            if isinstance(leaf, torch.Tensor):
                leaf.untyped_storage().away = away
        if name in ("_pack_padded_sequence", "_pad_packed_sequence"):
            result[1].untyped_storage().away = False
        return result


@pytest.fixture
def second_device():
    """A GPU if there is one, and otherwise a stand-in for it."""
    if torch.cuda.is_available():
        yield "cuda"
    else:
        with SecondDevice():
            yield str(SECOND)
