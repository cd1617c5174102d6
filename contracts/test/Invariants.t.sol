// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {ILedger} from "../src/ILedger.sol";
import {Fixture} from "./Fixture.sol";

/// @dev A requester that tries anything in any order. It keeps its own books, and fails if the
/// contract accepts what the rules forbid or refuses what they allow.
contract Requester is Fixture {
    uint256 public deposited = BUDGET;
    uint256 public refunded;
    uint256 public keys = DEVICES;
    mapping(uint256 key => uint256) public earned;

    uint16 private _round;
    ILedger.Phase private _phase;
    uint256 private _unspent = BUDGET;
    uint256 private _seatsPaid;
    mapping(uint256 key => uint256 device) private _deviceOf;
    mapping(uint256 device => uint256 key) private _activeKey;
    mapping(uint256 device => uint16) private _lastRound;

    constructor() {
        _deploy();
        for (uint256 device = 1; device <= DEVICES; ++device) {
            (_deviceOf[device], _activeKey[device]) = (device, device);
        }
    }

    function advance(bytes32 modelHash) external {
        if (_phase == ILedger.Phase.InRound) {
            ledger.finishRound(_round, _none(), modelHash);
            _phase = ILedger.Phase.BetweenRounds;
            return;
        }
        (,, bytes32 parentHash,) = ledger.status();
        bool allowed = _between() && _unspent >= ROUND_REWARD;
        if (_try(abi.encodeCall(ILedger.startRound, (_round + 1, parentHash)), 0, allowed)) {
            (_round, _phase, _seatsPaid) = (_round + 1, ILedger.Phase.InRound, 0);
        }
    }

    function settle(uint8[6] calldata choices) external {
        for (uint256 i = 0; i < choices.length; ++i) {
            _settle(1 + choices[i] % keys, choices[i] < 200);
        }
    }

    function rotate(uint8 choice) external {
        (uint256 device, uint256 key) = (1 + choice % DEVICES, keys + 1);
        if (_try(abi.encodeCall(ILedger.rotate, (_enrolment(device, key))), 0, _between())) {
            (keys, _deviceOf[key], _activeKey[device]) = (key, device, key);
        }
    }

    function revoke(uint8 choice) external {
        uint256 device = 1 + choice % DEVICES;
        if (_try(abi.encodeCall(ILedger.revoke, (_identity(device))), 0, _between())) {
            _activeKey[device] = 0;
        }
    }

    function withdraw(uint8 choice) external {
        uint256 key = 1 + choice % keys;
        address payable account = payable(vm.addr(key));
        _try(abi.encodeCall(ILedger.withdraw, (account)), 0, earned[key] > account.balance);
    }

    function fund(uint8 amount) external {
        if (_try(abi.encodeCall(ILedger.fund, ()), amount, _phase != ILedger.Phase.Closed)) {
            deposited += amount;
            _unspent += amount;
        }
    }

    function close() external {
        if (_round < 3) return; // or most runs would end before anything was earned
        uint256 held = address(this).balance;
        if (_try(abi.encodeCall(ILedger.close, ()), 0, _between())) {
            refunded = address(this).balance - held;
            vm.assertEq(refunded, _unspent);
            (_phase, _unspent) = (ILedger.Phase.Closed, 0);
        }
    }

    function _settle(uint256 key, bool valid) private {
        uint256 device = _deviceOf[key];
        bool allowed = _phase == ILedger.Phase.InRound && _activeKey[device] == key
            && _lastRound[device] != _round && (!valid || _seatsPaid < SEATS);
        ILedger.Record[] memory batch = _record(device, key, key, valid);
        if (!_try(abi.encodeCall(ILedger.settle, (_round, batch)), 0, allowed)) return;
        _lastRound[device] = _round;
        if (valid) {
            ++_seatsPaid;
            earned[key] += SHARE;
            _unspent -= SHARE;
        }
    }

    function _between() private view returns (bool) {
        return _phase == ILedger.Phase.BetweenRounds;
    }

    function _try(bytes memory call, uint256 value, bool allowed) private returns (bool accepted) {
        (accepted,) = address(ledger).call{value: value}(call);
        assert(accepted == allowed);
    }
}

contract InvariantsTest is Fixture {
    Requester private _requester;

    function setUp() public {
        _requester = new Requester();
        ledger = _requester.ledger();
    }

    function targetContracts() public view returns (address[] memory targets) {
        targets = new address[](1);
        targets[0] = address(_requester);
    }

    function invariant_EtherIsConservedAndDebtsAreCovered() public view {
        (uint256 owed, uint256 withdrawn) = (0, 0);
        for (uint256 key = 1; key <= _requester.keys(); ++key) {
            address account = vm.addr(key);
            vm.assertEq(ledger.balanceOf(account) + account.balance, _requester.earned(key));
            owed += ledger.balanceOf(account);
            withdrawn += account.balance;
        }
        uint256 held = address(ledger).balance;
        vm.assertEq(held, _budget() + owed);
        vm.assertEq(held + withdrawn + _requester.refunded(), _requester.deposited());
    }
}
