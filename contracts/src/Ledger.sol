// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Address} from "@openzeppelin/contracts/utils/Address.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {ILedger} from "./ILedger.sol";

/// @title The ledger of one federated task: escrow, enrolment, records, trust and rewards.
/// @notice The requester measures quality, so it can lie about a verdict or leave an update out.
/// It cannot record an update that no enrolled key signed, or take back what a device earned.
/// @dev That an account follows from its identity and public part is checked off chain, from the
/// logs. A task has at most 65,535 rounds. Ether forced into the contract stays there.
contract Ledger is ILedger, EIP712 {
    using SafeCast for uint256;

    /// @dev One storage slot, so that a record costs one read and one write. The weights are in
    /// millionths and gain at most ONE a round: 40 bits hold 65,535 rounds of them.
    struct Key {
        bytes16 identity;
        bool active;
        uint16 lastRound;
        uint16 unpaidShares;
        uint40 validWeight;
        uint40 totalWeight;
    }

    uint256 private constant ONE = 1e6;
    bytes32 private constant CLAIM_TYPE = keccak256(
        "Claim(uint64 round,bytes16 identity,address account,bytes32 parentHash,"
        "bytes32 updateHash,uint64 time)"
    );
    bytes32 private constant ENROLMENT_TYPE =
        keccak256("Enrolment(bytes16 identity,address account,bytes publicPart)");

    address private immutable _requester;
    uint32 private immutable _seats;
    uint256 private immutable _roundReward;
    uint256 private immutable _share;
    uint256 private immutable _retention;

    uint16 private _round;
    Phase private _phase;
    uint32 private _seatsPaid;
    uint128 private _budget;
    bytes32 private _modelHash;
    mapping(address account => Key) private _keys;
    mapping(bytes16 identity => address account) private _accounts;

    modifier onlyRequester() {
        if (msg.sender != _requester) revert NotRequester(msg.sender);
        _;
    }

    modifier whileOpen() {
        if (_phase == Phase.Closed) revert TaskIsClosed();
        _;
    }

    modifier betweenRounds() {
        if (_phase == Phase.InRound) revert RoundInProgress(_round);
        _;
    }

    /// @notice The Ether sent along is the budget.
    constructor(Terms memory terms) payable EIP712("fedauth", "1") {
        if (terms.seats == 0 || terms.roundReward < terms.seats || terms.forgetting > ONE) {
            revert InvalidTerms(terms.seats, terms.roundReward, terms.forgetting);
        }
        _requester = msg.sender;
        _seats = terms.seats;
        _roundReward = terms.roundReward;
        _share = terms.roundReward / terms.seats;
        _retention = ONE - terms.forgetting;
        _budget = msg.value.toUint128();
        emit TaskCreated(msg.sender, terms, msg.value);
    }

    /// @inheritdoc ILedger
    function fund() external payable onlyRequester whileOpen {
        _budget += msg.value.toUint128();
        emit TaskFunded(msg.value);
    }

    /// @inheritdoc ILedger
    function enrol(Enrolment[] calldata enrolments) external onlyRequester whileOpen {
        for (uint256 i = 0; i < enrolments.length; ++i) {
            Enrolment calldata enrolment = enrolments[i];
            if (_accounts[enrolment.identity] != address(0)) {
                revert IdentityTaken(enrolment.identity);
            }
            _pin(enrolment, Key(enrolment.identity, true, 0, 0, 0, 0));
            emit DeviceEnrolled(enrolment);
        }
    }

    /// @inheritdoc ILedger
    function rotate(Enrolment calldata enrolment) external onlyRequester whileOpen betweenRounds {
        Key storage old = _retire(enrolment.identity);
        _pin(enrolment, Key(old.identity, true, old.lastRound, 0, old.validWeight, old.totalWeight));
        emit KeyRotated(enrolment);
    }

    /// @inheritdoc ILedger
    function revoke(bytes16 identity) external onlyRequester whileOpen betweenRounds {
        _retire(identity);
        emit KeyRevoked(identity);
    }

    /// @inheritdoc ILedger
    function startRound(uint16 round, bytes32 parentHash)
        external
        onlyRequester
        whileOpen
        betweenRounds
    {
        if (round != _round + 1) revert NotNextRound(round, _round);
        if (round > 1 && parentHash != _modelHash) revert WrongParent(parentHash, _modelHash);
        if (_budget < _roundReward) revert Underfunded(_budget, _roundReward);
        (_round, _phase, _seatsPaid) = (round, Phase.InRound, 0);
        if (round == 1) _modelHash = parentHash;
        emit RoundStarted(round, parentHash);
    }

    /// @inheritdoc ILedger
    function settle(uint16 round, Record[] calldata records) public onlyRequester {
        if (_phase != Phase.InRound || round != _round) revert RoundNotOpen(round);
        (bytes32 domain, bytes32 parentHash) = (_domainSeparatorV4(), _modelHash);
        uint256 paid = 0;
        for (uint256 i = 0; i < records.length; ++i) {
            if (_record(round, domain, parentHash, records[i])) ++paid;
        }
        if (_seatsPaid + paid > _seats) revert TooManyValid(_seatsPaid + paid, _seats);
        _seatsPaid += paid.toUint32();
        _budget -= (paid * _share).toUint128();
    }

    /// @inheritdoc ILedger
    function finishRound(uint16 round, Record[] calldata records, bytes32 modelHash) external {
        settle(round, records);
        (_phase, _modelHash) = (Phase.BetweenRounds, modelHash);
        emit RoundFinished(round, modelHash);
    }

    /// @inheritdoc ILedger
    function withdraw(address payable account) external {
        uint256 amount = balanceOf(account);
        if (amount == 0) revert NothingOwed(account);
        // The receiver may call back in: by then it is owed nothing.
        _keys[account].unpaidShares = 0;
        emit RewardWithdrawn(account, amount);
        Address.sendValue(account, amount);
    }

    /// @inheritdoc ILedger
    function close() external onlyRequester whileOpen betweenRounds {
        uint256 refund = _budget;
        (_phase, _budget) = (Phase.Closed, 0);
        emit TaskClosed(refund);
        Address.sendValue(payable(msg.sender), refund);
    }

    /// @inheritdoc ILedger
    function status()
        external
        view
        returns (uint16 round, Phase phase, bytes32 modelHash, uint256 budget)
    {
        return (_round, _phase, _modelHash, _budget);
    }

    /// @inheritdoc ILedger
    function balanceOf(address account) public view returns (uint256) {
        return _keys[account].unpaidShares * _share;
    }

    function _record(uint16 round, bytes32 domain, bytes32 parentHash, Record calldata record)
        private
        returns (bool valid)
    {
        address account = record.account;
        Key storage key = _keys[account];
        bytes16 identity = key.identity;
        if (!key.active) revert KeyNotActive(account);
        if (key.lastRound == round) revert AlreadyRecorded(identity, round);
        bytes32 claim = keccak256(
            abi.encode(
                CLAIM_TYPE, round, identity, account, parentHash, record.updateHash, record.time
            )
        );
        _checkSignature(domain, claim, record.signature, account);

        valid = record.valid;
        uint256 shares = valid ? 1 : 0;
        uint256 validWeight = key.validWeight * _retention / ONE + shares * ONE;
        uint256 totalWeight = key.totalWeight * _retention / ONE + ONE;
        (key.lastRound, key.unpaidShares, key.validWeight, key.totalWeight) =
        (
            round,
            SafeCast.toUint16(key.unpaidShares + shares),
            validWeight.toUint40(),
            totalWeight.toUint40()
        );
        emit UpdateRecorded(
            round, identity, record, shares * _share, validWeight * ONE / totalWeight
        );
    }

    /// @dev An account serves once: a retired key never returns, so no enrolment can be replayed.
    function _pin(Enrolment calldata enrolment, Key memory key) private {
        (bytes16 identity, address account) = (enrolment.identity, enrolment.account);
        if (identity == 0) revert ZeroIdentity();
        if (_keys[account].identity != 0) revert AccountTaken(account);
        bytes32 consent = keccak256(
            abi.encode(ENROLMENT_TYPE, identity, account, keccak256(enrolment.publicPart))
        );
        _checkSignature(_domainSeparatorV4(), consent, enrolment.signature, account);
        _keys[account] = key;
        _accounts[identity] = account;
    }

    function _retire(bytes16 identity) private returns (Key storage key) {
        address account = _accounts[identity];
        if (account == address(0)) revert UnknownIdentity(identity);
        key = _keys[account];
        key.active = false;
    }

    function _checkSignature(
        bytes32 domain,
        bytes32 message,
        Signature calldata signature,
        address account
    ) private pure {
        bytes32 digest = MessageHashUtils.toTypedDataHash(domain, message);
        if (ECDSA.recover(digest, signature.r, signature.vs) != account) {
            revert WrongSigner(account);
        }
    }
}
