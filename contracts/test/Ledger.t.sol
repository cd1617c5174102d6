// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {ILedger} from "../src/ILedger.sol";
import {Fixture} from "./Fixture.sol";

/// @dev Code that a device's account may carry since EIP-7702: it asks to be paid again.
contract Reentrant {
    receive() external payable {
        try ILedger(msg.sender).withdraw(payable(address(this))) {} catch {}
    }
}

contract Reverting {
    receive() external payable {
        revert();
    }
}

contract LedgerTest is Fixture {
    function setUp() public {
        _deploy();
        _startRound();
    }

    function testFuzz_OnlyTheRequesterWrites(address other) public {
        vm.assume(other != address(this));
        ILedger.Enrolment memory enrolment = _enrolment(9, 9);
        bytes[8] memory calls = [
            abi.encodeCall(ILedger.settle, (1, _validRecord(1))),
            abi.encodeCall(ILedger.finishRound, (1, _none(), "model")),
            abi.encodeCall(ILedger.startRound, (2, 0)),
            abi.encodeCall(ILedger.enrol, (_only(enrolment))),
            abi.encodeCall(ILedger.rotate, (enrolment)),
            abi.encodeCall(ILedger.revoke, (_identity(1))),
            abi.encodeCall(ILedger.fund, ()),
            abi.encodeCall(ILedger.close, ())
        ];
        for (uint256 i = 0; i < calls.length; ++i) {
            vm.prank(other);
            (bool accepted, bytes memory reason) = address(ledger).call(calls[i]);
            assert(!accepted && bytes4(reason) == ILedger.NotRequester.selector);
        }
    }

    function testFuzz_AnotherKeyCannotSignForADevice(uint128 signer) public {
        vm.assume(signer > 1);
        _expectRefusal(_record(1, 1, signer, true), ILedger.WrongSigner.selector);
    }

    function testFuzz_AMadeUpSignatureDoesNotCount(bytes32 r, bytes32 vs) public {
        ILedger.Record[] memory batch = _validRecord(1);
        vm.assume(r != batch[0].signature.r);
        batch[0].signature = ILedger.Signature(r, vs);
        vm.expectRevert();
        ledger.settle(1, batch);
    }

    function testFuzz_AnAlteredClaimDoesNotCount(bytes32 updateHash, uint64 time) public {
        vm.assume(updateHash != "u" || time != 7);
        ILedger.Record[] memory batch = _validRecord(1);
        (batch[0].updateHash, batch[0].time) = (updateHash, time);
        _expectRefusal(batch, ILedger.WrongSigner.selector);
    }

    function testFuzz_AnUnenrolledKeyEarnsNothing(uint128 key) public {
        vm.assume(key > DEVICES);
        _expectRefusal(_record(1, key, key, true), ILedger.KeyNotActive.selector);
    }

    function testFuzz_ARoundSettlesOnce(uint16 round, bytes32 modelHash) public {
        ILedger.Record[] memory batch = _validRecord(1);
        ledger.finishRound(1, _none(), modelHash);
        vm.expectPartialRevert(ILedger.RoundNotOpen.selector);
        ledger.finishRound(round % 3, batch, modelHash);
        vm.expectPartialRevert(ILedger.NotNextRound.selector);
        ledger.startRound(round == 2 ? 1 : round, modelHash);
    }

    function test_ARecordCannotBeReplayedInALaterRound() public {
        ILedger.Record[] memory batch = _validRecord(1);
        ledger.finishRound(1, batch, 0); // the parent model stays the same
        _startRound();
        _expectRefusal(batch, ILedger.WrongSigner.selector);
    }

    function test_ARevokedKeyNeverReturns() public {
        ledger.finishRound(1, _none(), "model");
        ledger.revoke(_identity(1));
        ILedger.Enrolment memory again = _enrolment(1, 1);
        vm.expectPartialRevert(ILedger.AccountTaken.selector);
        ledger.rotate(again);
        vm.expectPartialRevert(ILedger.IdentityTaken.selector);
        ledger.enrol(_only(again));
        _startRound();
        _expectRefusal(_validRecord(1), ILedger.KeyNotActive.selector);
    }

    function test_EnrolmentNeedsTheKeysConsent() public {
        ILedger.Enrolment memory enrolment = _enrolment(9, 9);
        enrolment.publicPart = "another W";
        vm.expectPartialRevert(ILedger.WrongSigner.selector);
        ledger.enrol(_only(enrolment));
    }

    function test_AReentrantReceiverIsPaidOnce() public {
        address payable device = _payTwoDevices(type(Reentrant).runtimeCode);
        ledger.withdraw(device);
        vm.assertEq(device.balance, SHARE);
        vm.assertEq(address(ledger).balance, BUDGET - SHARE);
    }

    function test_ARevertingReceiverHarmsNobodyElse() public {
        address payable device = _payTwoDevices(type(Reverting).runtimeCode);
        vm.expectRevert();
        ledger.withdraw(device);
        ledger.withdraw(payable(vm.addr(2)));
        ledger.close();
        vm.assertEq(vm.addr(2).balance, SHARE);
        vm.assertEq(ledger.balanceOf(device), SHARE);
        vm.assertEq(address(ledger).balance, SHARE);
    }

    function test_ABudgetIsNeverTruncated() public {
        vm.deal(address(this), 2 ** 128);
        vm.expectPartialRevert(SafeCast.SafeCastOverflowedUintDowncast.selector);
        ledger.fund{value: 2 ** 128}();
    }

    function _payTwoDevices(bytes memory code) private returns (address payable first) {
        ledger.settle(1, _validRecord(1));
        ledger.finishRound(1, _validRecord(2), "model");
        first = payable(vm.addr(1));
        vm.etch(first, code);
    }

    function _expectRefusal(ILedger.Record[] memory batch, bytes4 reason) private {
        (uint16 round,,,) = ledger.status();
        vm.expectPartialRevert(reason);
        ledger.settle(round, batch);
    }
}
