"""What a deep method promises about a GPU. Torch's `meta` device stands in for one, so the check runs anywhere."""

from copy import copy

import numpy as np

from mvrl.methods.contract.subject import N_ROWS, VIEWS, Subject, Y
from mvrl.tasks import Classification


def a_step_stays_on_its_device_and_never_waits_for_the_host(subject: Subject) -> None:
    from mvrl.nn.device_check import DeviceCheck

    model = copy(subject.fitted)
    model._device = lambda training=False: "meta"
    views, labels = model._training_rows(model._prepare(VIEWS), Classification().labels(Y, None, N_ROWS))
    module = model.to_module().to("meta")
    for batch_size in (model.batch_size, views.n_rows // 2):
        model.batch_size = batch_size
        epoch = model._loader(views, labels, np.random.default_rng(0))
        with DeviceCheck():
            batch = next(iter(epoch))
            module.train().loss_of(batch).backward()
            module.eval()(batch)
            for output in ("fuse", "classify"):
                getattr(module, output, module)(batch)


PROMISES = [a_step_stays_on_its_device_and_never_waits_for_the_host]
