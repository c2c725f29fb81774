"""Running an epoch on several ranks in one process, and resuming it on others."""

import itertools
import json

import pytest
from hypothesis import strategies as st

import tfrio
from numbered import flat, ids

MODES = {
    "ordered": (False, {}),
    "permuted": (False, {"shuffle": True}),
    "buffered": (False, {"shuffle_buffer": 5}),
    "window": (False, {"shuffle_window": 9}),
    "gzip": (True, {}),
    "gzip shuffled": (True, {"shuffle": True}),
    "gzip buffered": (True, {"shuffle_buffer": 5}),
    "gzip window": (True, {"shuffle_window": 9}),
}
every_mode = pytest.mark.parametrize(("compressed", "options"), MODES.values(), ids=MODES)

# For each: the batch size, the ranks, the steps to take, and what to do with a short last step.
stages = st.lists(
    st.tuples(
        st.integers(1, 6),
        st.integers(1, 5),
        st.integers(0, 9),
        st.sampled_from([{"even": False}, {"drop_remainder": True}]),
    ),
    max_size=6,
)


@pytest.fixture(scope="module")
def small_windows():
    """Small data is usually shuffled exactly. This gives it the windows that large data has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tfrio._loader.sizing._SMALL_DATA_BYTES", 0)
        yield


def on_ranks(data, batch_size, world_size, state=None, epoch=0, **options):
    loaders = [
        tfrio.Loader(data, batch_size=batch_size, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]
    for loader in loaders:
        if state is not None:
            loader.load_state_dict(json.loads(json.dumps(state)))
        loader.set_epoch(epoch)
    return loaders


def in_steps(loaders, count=None):
    """Return the numbers that all ranks together get in each step."""
    batches = [ids(itertools.islice(loader, count)) for loader in loaders]
    return [flat(step) for step in itertools.zip_longest(*batches, fillvalue=[])]


def resumed_steps(data, stages, epoch=0, **options):
    """Return the steps of an epoch that is stopped after each stage, and finished on two ranks."""
    steps, state = [], None
    for size, ranks, count, ending in [*stages, (3, 2, None, {"even": False})]:
        loaders = on_ranks(data, size, ranks, state, epoch, **ending, **options)
        taken = in_steps(loaders, count)
        steps += taken
        state = loaders[0].state_dict()
        if not taken or len(taken[-1]) >= ranks:
            assert [loader.state_dict() for loader in loaders] == [state] * ranks
    return steps
