"""Sweeps: from Hydra's overrides to stored trials.

`grid` expands the overrides into configs, and `planning` turns those into `trial`s. `sweeper` drops the finished ones,
and `launching` deals the rest to jobs. Each `job` hands its trials to a `worker` process, which splits the data by the
`protocol`, does any `tuning`, and writes what `scoring` measured to the `store`. `results` reads it back, and
`migrations` finds the trials that its older forms of record stand for.
"""
