"""The one rule for epochs: each pass is a new one, unless `set_epoch` or a state says which."""

from __future__ import annotations

from dataclasses import dataclass, replace

from tfrio._loader.config import LoaderConfig, Place
from tfrio._loader.epochs import Epochs


@dataclass
class Pass:
    """An iteration, or the one to come. An abandoned one moves only its own place."""

    start: Place
    # The place after the last batch that the caller received.
    place: Place
    # Where the epoch before ended, if `start` is from a state that was saved after its loop.
    ended: Place | None = None
    batches: int = 0
    is_exhausted: bool = False
    repeats: bool = False

    @classmethod
    def at(cls, start: Place, ended: Place | None = None) -> Pass:
        return cls(start, start, ended)

    @property
    def counts(self) -> bool:
        """A look at the first batch is no pass."""
        return self.batches > 1 or self.is_exhausted

    def for_epoch(self, epoch: int) -> Pass:
        """Return the pass that `set_epoch` asks for. A loaded place in that epoch is kept."""
        for place in () if self.counts else (self.start, self.ended):
            if place is not None and place.epoch == epoch:
                return Pass.at(place)
        return Pass.at(self.start.start_of(epoch))

    def continued(self) -> Pass | None:
        """Return a pass that goes on from here, if this one is endless."""
        return replace(self, start=self.place) if self.repeats and self.counts else None

    def following(self, epochs: Epochs, config: LoaderConfig) -> Pass:
        """Return the pass that comes after this one by itself."""
        if not self.counts:
            return Pass.at(self.start, self.ended)
        is_shared = config.world_size > 1
        if is_shared and not (self.is_exhausted or epochs.is_finished(config, self.place)):
            check_may_follow_short_pass(epochs, config, self.place.epoch)
        return Pass.at(self.place.start_of(self.place.epoch + 1))


def check_may_follow_short_pass(epochs: Epochs, config: LoaderConfig, epoch: int) -> None:
    """Ranks in different epochs would repeat and miss records, unless every order is the same."""
    if config.world_size > 1 and epochs.reorder(config):
        raise RuntimeError(
            f"the pass over epoch {epoch} was left early, and the other ranks may not have made "
            "it: call set_epoch on every rank to say which epoch comes next"
        )
