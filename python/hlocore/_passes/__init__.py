"""Passes, and the pipelines that run them."""

from .pipeline import Pipeline, simplify
from .result import PassRecord, PipelineResult

__all__ = ["PassRecord", "Pipeline", "PipelineResult", "simplify"]
