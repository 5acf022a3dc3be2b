from pathlib import Path

import pytest

from fair_analysis.sweeping.grid import expand
from fair_analysis.sweeping.request import Request

TABLE3 = Path(__file__).resolve().parents[2] / "examples" / "table3"
ROWS = {"standard", "bteo", "adv", "dadv", "adadv", "fairbatch", "fairscl", "eocla", "inlp"}


@pytest.mark.parametrize(("name", "backbone", "trials"), [("moji", "table", 410), ("bios", "bert", 405)])
def test_the_configs_of_table_3_plan_its_rows(name, backbone, trials):
    request = Request.gather({}, (), config=TABLE3 / f"{name}.yaml")
    configs = [setting.config for setting in expand(request)]
    assert {config.title for config in configs} == ROWS
    assert len(configs) * request.search.seeds == trials
    assert {(c.dataset.name, c.backbone.name, c.train.batch_size) for c in configs} == {
        (name, backbone, 1024)
    }


def test_a_config_of_table_3_runs_on_a_stand_in(small):
    study = small(None, config=TABLE3 / "moji.yaml", trials=1, set={"train.epochs": 1})
    assert set(study.compare().table["method"]) == ROWS and not study.failed
