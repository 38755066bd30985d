"""Runs that are checked ahead in batches end as those that a model takes step by step."""

import numpy as np
import pytest

import algolearn as al

PROGRAM = al.programs.insertion_sort


@pytest.fixture(scope="module")
def model():
    """A network that solves some inputs, and errs at various points of the others."""
    traces = al.sample(PROGRAM, al.Domain(0, 20, 8, 2), 2000, seed=0)
    return al.fit(traces, encoder="standardized", steps=60, lr=0.01)


def step_by_step(model, values, limit):
    """The output or the cause of the error, and the number of the first wrong decision."""
    schema, order, mistake = model.schema, 0, None
    try:
        run = PROGRAM.start(values, max_steps=limit)
        while not run.finished:
            state = np.array([schema.states.index(run.state)])
            chosen = schema.classes[model.choose(run.features[None], state)[0]]
            if mistake is None and chosen != run.successor:
                mistake = order
            run.resume(chosen)
            order += 1
    except al.RunError as error:
        return error.cause, mistake
    return PROGRAM.output(run), mistake


@pytest.mark.parametrize("limit", [40, 400])
@pytest.mark.parametrize("cells", [None, 1000], ids=["at once", "in parts"])
def test_outputs_errors_and_mistakes_agree(model, limit, cells, monkeypatch):
    if cells:
        monkeypatch.setattr("algolearn.models.lookahead._CELLS", cells // 2)
        monkeypatch.setattr("algolearn.models.lookahead._MOST_CELLS", cells)
    rng = np.random.default_rng(0)
    inputs = [rng.integers(-30, 30, length).tolist() for length in [*range(14)] * 3]
    expected = [step_by_step(model, values, limit) for values in inputs]
    found = [
        (run.error.cause if run.error else run.output, run.mistake and run.mistake.order)
        for run in al.solve(PROGRAM, model, inputs, max_steps=limit).runs
    ]
    assert found == expected
    assert len({mistake for _, mistake in expected} - {None}) > 2
    assert any(
        mistake is None and len(x) > 3 for x, (_, mistake) in zip(inputs, expected, strict=True)
    )
