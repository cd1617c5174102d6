// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {ILedger} from "../src/ILedger.sol";
import {Ledger} from "../src/Ledger.sol";

/// @dev The cheatcodes that these tests use. forge-std is not published on npm by its makers.
interface Vm {
    function addr(uint256 key) external pure returns (address);
    function assertEq(uint256 left, uint256 right) external pure;
    function assume(bool condition) external pure;
    function deal(address account, uint256 balance) external;
    function etch(address account, bytes calldata code) external;
    function expectPartialRevert(bytes4 selector) external;
    function expectRevert() external;
    function prank(address sender) external;
    function signCompact(uint256 key, bytes32 digest) external pure returns (bytes32, bytes32);
}

/// @dev A requester with a funded task, and devices whose private keys are small numbers.
abstract contract Fixture {
    Vm internal constant vm = Vm(address(uint160(uint256(keccak256("hevm cheat code")))));
    uint32 internal constant SEATS = 3;
    uint256 internal constant ROUND_REWARD = 1000; // 333 a seat: the odd wei must stay in escrow
    uint256 internal constant SHARE = 333;
    uint256 internal constant BUDGET = 5000;
    uint256 internal constant DEVICES = 4;

    Ledger public ledger;

    receive() external payable {}

    function _deploy() internal {
        vm.deal(address(this), 1 ether);
        ledger = new Ledger{value: BUDGET}(ILedger.Terms("", 0, 0, SEATS, ROUND_REWARD, 100_000));
        for (uint256 key = 1; key <= DEVICES; ++key) {
            ledger.enrol(_only(_enrolment(key, key)));
        }
    }

    function _startRound() internal returns (uint16) {
        (uint16 latest,, bytes32 modelHash,) = ledger.status();
        ledger.startRound(latest + 1, modelHash);
        return latest + 1;
    }

    function _budget() internal view returns (uint256 budget) {
        (,,, budget) = ledger.status();
    }

    function _identity(uint256 device) internal pure returns (bytes16) {
        return bytes16(keccak256(abi.encode(device)));
    }

    function _enrolment(uint256 device, uint256 key)
        internal
        view
        returns (ILedger.Enrolment memory)
    {
        bytes32 kind = keccak256("Enrolment(bytes16 identity,address account,bytes publicPart)");
        bytes memory message = abi.encode(kind, _identity(device), vm.addr(key), keccak256("W"));
        return ILedger.Enrolment(_identity(device), vm.addr(key), "W", _sign(key, message));
    }

    /// @dev A record of `device` for the latest round, under `key`'s account, signed by `signer`.
    function _record(uint256 device, uint256 key, uint256 signer, bool valid)
        internal
        view
        returns (ILedger.Record[] memory batch)
    {
        (uint16 round,, bytes32 parentHash,) = ledger.status();
        bytes32 kind = keccak256(
            "Claim(uint64 round,bytes16 identity,address account,bytes32 parentHash,"
            "bytes32 updateHash,uint64 time)"
        );
        bytes memory message =
            abi.encode(kind, round, _identity(device), vm.addr(key), parentHash, bytes32("u"), 7);
        batch = new ILedger.Record[](1);
        batch[0] = ILedger.Record(vm.addr(key), "u", 7, _sign(signer, message), 5e8, valid);
    }

    function _validRecord(uint256 device) internal view returns (ILedger.Record[] memory) {
        return _record(device, device, device, true);
    }

    function _none() internal pure returns (ILedger.Record[] memory) {
        return new ILedger.Record[](0);
    }

    function _only(ILedger.Enrolment memory one)
        internal
        pure
        returns (ILedger.Enrolment[] memory batch)
    {
        batch = new ILedger.Enrolment[](1);
        batch[0] = one;
    }

    function _sign(uint256 key, bytes memory message)
        private
        view
        returns (ILedger.Signature memory signature)
    {
        bytes32 domain = MessageHashUtils.toDomainSeparator(
            hex"0f", keccak256("fedauth"), keccak256("1"), block.chainid, address(ledger), 0
        );
        bytes32 digest = MessageHashUtils.toTypedDataHash(domain, keccak256(message));
        (signature.r, signature.vs) = vm.signCompact(key, digest);
    }
}
