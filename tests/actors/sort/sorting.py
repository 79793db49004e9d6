"""NumPy's stable order as the reference, and many cases as the actors of one job."""

import json

import numpy as np

RANKS = [None, 2, 3, 4]
TYPES = ["f2", "f4", "f8", "i4", "u4", "i8", "u8", "i1", "u1", "i2", "u2", "?"]


def stable_order(array, descending=False):
    if not descending:
        return np.argsort(array, axis=-1, kind="stable")
    # Reversing before and after keeps ties in their order.
    return array.shape[-1] - 1 - np.argsort(array[..., ::-1], axis=-1, kind="stable")[..., ::-1]


def awkward(dtype, shape, seed=0):
    """Random bits, so NaNs of all kinds, with half of the items drawn from a few extremes."""
    dtype = np.dtype(dtype)
    random = np.random.default_rng(seed)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    array = np.frombuffer(random.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).copy()
    if dtype.kind == "f":
        extremes = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1.5]
    else:
        extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1]
    chosen = random.random(array.size) < 0.5
    array[chosen] = random.choice(np.array(extremes, dtype), int(chosen.sum()))
    return array.reshape(shape)


def job_text(actors):
    return "".join(
        f"[actors.{name}]\n" + "".join(f"{key} = {json.dumps(x)}\n" for key, x in keys.items())
        for name, keys in actors.items()
    )


def assert_same_bits(found, expected, name=""):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), name
    assert found.tobytes() == expected.tobytes(), name


class Cases:
    """Arrays that one job sorts at once, since starting ranks takes longer than sorting."""

    def __init__(self, troupe, folder):
        self.troupe, self.folder = troupe, folder
        self.actors, self.arrays = {}, {}

    def add(self, array, with_indices=True, saved=None, **keys):
        """With `k` it is a top-k. `saved` is the input file's content, if not NumPy's usual."""
        name = f"case{len(self.actors)}"
        if saved is None:
            np.save(self.folder / f"{name}.npy", array)
        else:
            (self.folder / f"{name}.npy").write_bytes(saved)
        self.arrays[name] = array
        self.actors[name] = {
            "kind": "topk" if "k" in keys else "sort",
            "input": f"{name}.npy",
            "output": f"{name}.out",
            **({"indices": f"{name}.indices"} if with_indices else {}),
            **keys,
        }

    def check(self, *flags, **options):
        """Runs the job, compares every output with NumPy's, and returns the job's result."""
        (self.folder / "job.toml").write_text(job_text(self.actors))
        result = self.troupe("run", "job.toml", "--json", *flags, **options)
        for name, keys in self.actors.items():
            array = self.arrays[name]
            descending = not keys.get("smallest") if "k" in keys else keys.get("descending")
            order = stable_order(array, descending)[..., : keys.get("k")]
            case = f"{array.dtype} {array.shape} {keys}"
            values = np.take_along_axis(array, order, -1)
            assert_same_bits(np.load(self.folder / keys["output"]), values, case)
            if "indices" in keys:
                assert_same_bits(np.load(self.folder / keys["indices"]), order.astype("<i8"), case)
        assert not list(self.folder.glob(".troupe-*"))
        return result

    def outputs(self):
        paths = [*self.folder.glob("*.out"), *self.folder.glob("*.indices")]
        return {path.name: path.read_bytes() for path in paths}
