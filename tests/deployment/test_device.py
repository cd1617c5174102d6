from dataclasses import replace

import pytest
from flwr.app import ConfigRecord, Context, Message, RecordDict

from fedauth.deployment.address import Address
from fedauth.deployment.credentials import device_logins, node_key
from fedauth.deployment.device import Participant
from fedauth.deployment.invitation import Invitation
from fedauth.errors import InputError, LedgerError, NetworkError, SignatureError
from fedauth.federation.local_grid import LocalGrid
from fedauth.federation.messages import ARRAYS, CONFIG, ROUND, SELECTED
from fedauth.federation.weights import pack, weights_hash
from fedauth.identity import seeded_device_key
from fedauth.ledger.directory import open_ledger
from fedauth.ledger.escrow import deploy_into
from fedauth.ledger.records import sign_enrolment
from tests.deployment.task import CENTRE, REQUESTER, free_port, key_of


@pytest.fixture(scope="module")
def ada(offer, tmp_path_factory):
    """Ada is enrolled, Ben is revoked, and Cy was never enrolled."""
    folder = tmp_path_factory.mktemp("run")
    offer.deploy(folder, REQUESTER, None)
    with open_ledger(folder, requester=REQUESTER) as ledger:
        ledger.enrol(sign_enrolment(key_of(name), ledger.domain) for name in ("ada", "ben"))
        ledger.revoke(key_of("ben").identity)
        invitation = Invitation.read(folder / "invitation")
        yield Participant(key_of("ada"), invitation.trainer.public_data(0), invitation, ledger)


def test_the_chain_decides_which_keys_may_connect(ada):
    ada.check()
    logins = device_logins(ada.ledger, ada.ledger.eligible())
    assert logins == [node_key(ada.key, ada.ledger.domain).public_key()]
    second = seeded_device_key(CENTRE, 8, ada.key.identity)
    for key, fault in [
        (key_of("ben"), "is revoked"),
        (key_of("cy"), "is not enrolled"),
        (second, "enrolled with another key"),
    ]:
        with pytest.raises(InputError, match=fault):
            replace(ada, key=key).check()


def test_a_task_or_background_that_the_contract_does_not_fix_is_refused(ada):
    agreed, trainer = ada.invitation.agreement, ada.invitation.trainer
    doubled = replace(trainer.background, windows=trainer.background.windows * 2)
    for change in (
        {"agreement": agreed.replace({"seed": 1})},
        {"trainer": replace(trainer, background=doubled)},
    ):
        with pytest.raises(InputError, match="not those of the contract"):
            replace(ada, invitation=replace(ada.invitation, **change)).check()


def test_a_contract_with_other_code_is_refused(ada, monkeypatch):
    monkeypatch.setattr(ada.ledger.chain, "creation_code", lambda log: b"other")
    with pytest.raises(LedgerError, match="neither this version"):
        ada.check()


def test_a_device_gives_up_on_a_requester_that_never_comes(ada, monkeypatch):
    monkeypatch.setattr("fedauth.deployment.attendance.RETRY", 0.01)
    with pytest.raises(NetworkError, match=r"gave up after 0\.05 s: .* does not answer"):
        ada.join(Address("127.0.0.1", free_port()), patience=0.05)


@pytest.mark.parametrize(
    ("change", "promise"),
    [
        ({"trustees": ()}, "sealed updates"),
        ({"group": 3}, "privacy.group"),
        ({"noise": 499_999}, "privacy.noise"),
        ({"rounds": 4}, "rounds"),
        ({"seats": 5}, "seats"),
        ({"round_reward": 10**15}, "incentives.round_reward"),
        ({"bond": 1}, "incentives.bond"),
    ],
)
def test_terms_that_are_weaker_than_the_invitation_are_refused(
    ada, offer, tmp_path, change, promise
):
    offer = replace(offer, file=offer.file.replace({"privacy.noise": 0.5}))
    deploy_into(tmp_path, None, REQUESTER, replace(offer.terms(), **change), 0)
    invitation = replace(ada.invitation, agreement=offer.file)
    with open_ledger(tmp_path) as ledger, pytest.raises(InputError, match=f"of {promise};"):
        replace(ada, invitation=invitation, ledger=ledger).check()


def test_a_device_of_a_sealed_task_sends_shares_and_never_a_whole_update(ada, offer):
    model = offer.file.initial_model(offer.validator.trainer)
    ada.ledger.start_round(1, weights_hash(model))
    [node] = LocalGrid(ada.app, 1).get_node_ids()

    def ask(config):
        config = {**offer.validator.config, **config, ROUND: 1, SELECTED: [ada.key.identity]}
        content = RecordDict({ARRAYS: pack(model), CONFIG: ConfigRecord(config)})
        return ada.app(Message(content, node, "train"), Context(1, node, {}, RecordDict(), {}))

    assert {*ask(offer.gate.encoding.config).content[ARRAYS]} == {"seed", "share"}
    with pytest.raises(SignatureError, match="asked for a whole one"):
        ask({})


def test_what_the_requester_knows_does_not_seed_a_real_devices_training(ada, monkeypatch):
    seeds = []
    monkeypatch.setattr("fedauth.deployment.device.Client", lambda *a, **_: seeds.append(a[3]))
    monkeypatch.setattr("fedauth.deployment.device.client_app", lambda *_: True)
    for key in ada.key, ada.key, seeded_device_key(CENTRE, 8, ada.key.identity):
        assert replace(ada, key=key)._client_app
    assert seeds[0] == seeds[1] != seeds[2]
