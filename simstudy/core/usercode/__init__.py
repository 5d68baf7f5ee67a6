"""The user's own code: naming it, noticing that it changed, and carrying it to workers."""

from simstudy.core.usercode.code import Code

__all__ = ["Code"]
