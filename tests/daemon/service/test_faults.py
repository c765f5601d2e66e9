import pytest

from support.trials import FAULTS, Trial

pytestmark = pytest.mark.lengthy(65)


@pytest.mark.parametrize("fault", FAULTS)
def test_three_sensors_give_the_alerts_of_detect(own_broker, sites, tmp_path, fault):
    Trial(own_broker, sites, tmp_path, seed=1).run(FAULTS[fault])
