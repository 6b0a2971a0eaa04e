"""The parts that AdaptiveFusion and the baselines are built from."""
