"""Transformers in float32, whose results every engine's are compared with. Never timed."""

import torch

from ..workloads import Job, Predict
from .transformers import load_as


def load(job: Job) -> Predict:
    return load_as(job, torch.float32)
