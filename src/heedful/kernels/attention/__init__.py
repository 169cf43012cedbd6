"""Attention kernels, compiled for one head width at a time."""
