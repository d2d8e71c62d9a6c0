"""Bounds on the trips of a loop from ranges, and the ranges of its state. Each needs the other."""
