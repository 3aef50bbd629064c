"""Fine-tuning, and losses for any training loop. torch starts when one of them is first used."""

from typing import TYPE_CHECKING, Any

from afterword.errors import needs_extra

if TYPE_CHECKING:
    from afterword.training.mwer import mwer_loss as mwer_loss

__all__ = ["mwer_loss"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name != "mwer_loss":
            raise AttributeError(f"module 'afterword.training' has no attribute {name!r}")
        with needs_extra("train"):
            from afterword.training.mwer import mwer_loss
        return mwer_loss
