"""Checkpoints with what 090125b could not store still resume. Never write the files again."""

import shutil
from pathlib import Path

import pytest
from test_released_files import TRAINING, write_inputs

LATER = Path(__file__).parent / "later"
TRAININGS = {
    "merged": "lines.vw --average 2 --merge-every 100K",
    "classes": "classes.vw --oaa 3 --named_labels 3,1,2 --shards 2 --delay 4 --l2 1e-7",
}


@pytest.mark.parametrize("name", TRAININGS)
def test_training_resumes_to_the_weights_that_it_would_have_reached(troupe, tmp_path, name):
    write_inputs(tmp_path, 30_000)
    shutil.copytree(LATER / f"{name}.checkpoint", tmp_path / "saved")
    words = [*TRAINING.split(), *TRAININGS[name].split(), "--checkpoint=saved", "--resume"]
    assert "Resuming pass" in troupe(*words, ranks=3).stderr
    assert (tmp_path / "weights").read_text() == (LATER / f"{name}.weights").read_text()
