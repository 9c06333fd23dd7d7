import json

import numpy as np
import pytest

from service.errors import NotFound
from service.jobs.call import Call, perform
from service.jobs.inline import Inline, TooHeavy
from service.storage.scratch import Scratch
from service.tables import stored
from tests.simulated import linear, table
from tests.studies import open_lab


def test_a_fit_on_a_large_dataset_is_handed_on_before_the_dataset_is_opened(tmp_path, monkeypatch):
    with open_lab(tmp_path) as lab:
        data = lab("datasets", data=table(*linear(np.random.default_rng(0), 200, 100)))["id"]

        def inline(owner, **more):
            body = json.dumps({"data": data, "target": "y", **more}).encode()
            call, operation = Call("weights", owner, body, Scratch(tmp_path)), lab.operations
            return perform(call, operation["weights"], lab.store, lab.settings, Inline(1.5e-3))

        with monkeypatch.context() as patch:
            patch.setattr(stored, "load", None)
            with pytest.raises(TooHeavy):
                inline("local")
            with pytest.raises(NotFound):
                inline("another")
        assert len(json.loads(inline("local", features="x1").body)["features"]) == 1
