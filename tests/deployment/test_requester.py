from dataclasses import replace

import pytest

from fedauth.app.report import write_report
from fedauth.deployment.address import Address
from fedauth.deployment.lobby import StoppedError
from fedauth.deployment.offer import Offer
from fedauth.deployment.requester import Service, serve
from fedauth.errors import InputError, NetworkError
from fedauth.federation.weights import weights_hash
from fedauth.ledger.directory import open_ledger
from fedauth.ledger.escrow import deploy_into
from fedauth.ledger.records import sign_enrolment
from tests.anvil import anvil
from tests.deployment.task import REQUESTER, key_of


@pytest.fixture(scope="module")
def url():
    with anvil() as node:
        yield node.url


@pytest.fixture
def service(url):
    return Service(rpc=url, network=Address("127.0.0.1", 0), patience=0.1)


def test_other_terms_or_too_little_escrow_are_refused_before_anything_starts(
    offer, task_file, service, tmp_path
):
    with pytest.raises(InputError, match="holds no contract"):
        serve(offer, REQUESTER, tmp_path, service)
    deploy_into(tmp_path, service.rpc, REQUESTER, offer.terms(), 2 * 10**16)
    other = Offer.load(task_file, {"validators": ["ada.csv", "ben.csv"]})
    with pytest.raises(InputError, match="differ in their validation hash"):
        serve(other, REQUESTER, tmp_path, service)
    with pytest.raises(InputError, match=r"0\.02 ETH in escrow.* need 0\.03 ETH"):
        serve(offer, REQUESTER, tmp_path, service)
    assert not (tmp_path / "settings.json").exists()


def test_without_a_quorum_no_round_opens_and_the_task_can_be_closed(offer, service, tmp_path):
    offer.deploy(tmp_path, REQUESTER, service.rpc)
    with pytest.raises(NetworkError, match=r"round 1 needs 2 devices.* 0 of 0"):
        serve(offer, REQUESTER, tmp_path, service)
    with pytest.raises(InputError, match="add --resume"):
        serve(offer, REQUESTER, tmp_path, service)
    service.stop.set()
    with pytest.raises(StoppedError, match="before round 1"):
        serve(offer, REQUESTER, tmp_path, service, resume=True)
    with open_ledger(tmp_path, service.rpc, REQUESTER) as ledger:
        assert ledger.close() == 3 * 10**16


def test_sealed_updates_cannot_be_kept(offer, service, tmp_path):
    offer.deploy(tmp_path, REQUESTER, service.rpc)
    with pytest.raises(InputError, match='needs updates = "open"'):
        serve(offer, REQUESTER, tmp_path, service, keep_updates=True)


def test_a_task_that_nobody_came_to_is_resumed_once_its_round_is_abandoned(
    offer, service, tmp_path
):
    offer = replace(offer, file=offer.file.replace({"rounds": 1}))
    offer.deploy(tmp_path, REQUESTER, service.rpc)
    initial = weights_hash(offer.file.initial_model(offer.validator.trainer))
    with open_ledger(tmp_path, service.rpc, REQUESTER) as ledger:
        ledger.enrol([sign_enrolment(key_of("ada"), ledger.domain)])
        ledger.start_round(1, initial)
        with pytest.raises(NetworkError, match="round 1 needs 2 devices"):
            serve(offer, REQUESTER, tmp_path, service)
        ledger.abandon(1)
        results = serve(offer, REQUESTER, tmp_path, service, resume=True)
        assert results.summary["model_sha256"] == initial.hex()
        assert ledger.close() == 10**16
    assert write_report(tmp_path).exists()
