"""Shots, camera motion, optical flow and backgrounds."""
